#include <simd.h>
#include <slave.h>

doublev4 values[HEIGHT * WIDTH][4];

__thread_local doublev4 own[4];
__thread_local volatile int replies;

void work(void) {
    athread_get(PE_MODE, values[_MYID], own, sizeof own, &replies, 0, 0, 0);
    while (replies != 1);
    const int east = (_COL + 1) % WIDTH, north = (_ROW + HEIGHT - 1) % HEIGHT;
    const doublev4 sent[4] = {own[0], own[1], own[2], own[3]};
    doublev4 from_west[4] = {0}, from_south[4] = {0};
    // Each stream is one message ahead of its receiver, so that less of the latency shows.
    if (WIDTH > 1) simd_putr(sent[0], east);
    if (HEIGHT > 1) simd_putc(sent[0], north);
    for (int turn = 0; turn < TURNS; turn++) {
#pragma unroll
        for (int at = 0; at < 4; at++) {
            // A CPE that is alone on a bus is its own neighbour.
            doublev4 west = sent[at], south = sent[at];
            if (WIDTH > 1) simd_putr(sent[(at + 1) % 4], east);
            if (HEIGHT > 1) simd_putc(sent[(at + 1) % 4], north);
            if (WIDTH > 1) simd_getr(west);
            if (HEIGHT > 1) simd_getc(south);
            from_west[at] += west;
            from_south[at] += south;
        }
    }
    if (WIDTH > 1) simd_getr(own[0]);
    if (HEIGHT > 1) simd_getc(own[0]);
    for (int at = 0; at < 4; at++) own[at] = from_west[at] + from_south[at];
    athread_put(PE_MODE, own, values[_MYID], sizeof own, &replies, 0, 0);
}
