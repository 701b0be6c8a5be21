#include <slave.h>

#include "halo.h"

__thread_local Row in[3], out;
__thread_local volatile int replies;

/* The CPEs take the rows in turn. A row needs the one above it and the one below. */
void relax(Sweep *given)
{
    Sweep sweep;
    replies = 0;
    athread_get(PE_MODE, given, &sweep, sizeof sweep, &replies, 0, 0, 0);
    while (replies != 1);

    int cpes = athread_get_max_threads();
    for (int y = sweep.first + athread_get_id(-1); y <= sweep.last; y += cpes) {
        replies = 0;
        athread_get(PE_MODE, sweep.now[y - 1], in, sizeof in, &replies, 0, 0, 0);
        while (replies != 1);
        for (int x = 1; x < COLUMNS - 1; x++)
            out[x] = 0.2 * (in[1][x] + in[1][x - 1] + in[1][x + 1] + in[0][x] + in[2][x]);
        athread_put(PE_MODE, out, sweep.next[y], sizeof out, &replies, 0, 0);
        while (replies != 2);
    }
}
