#include <slave.h>

#include "rows.h"

extern struct row rows[ROWS];

void make_rows(struct share *share) {
    const int end = share->end;
    for (int number = share->first; number < end; number++) {
        struct row row = {_MYID, athread_stime_cycle()};
        volatile int reply = 0;
        make_row(number, row.turns);
        row.end = athread_stime_cycle();
        athread_put(PE_MODE, &row, &rows[number], sizeof row, &reply, 0, 0);
        while (reply != 1);
    }
}
