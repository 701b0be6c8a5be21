#include <simd.h>
#include <slave.h>

typedef float Message __attribute__((ext_vector_type(8)));
enum { EVERYONE = 8 };

Message x[HEIGHT * WIDTH][PIECES][MESSAGES];

__thread_local Message own[MESSAGES];
__thread_local volatile int replies;

static void add_up(int row, int column) {
    for (int at = 0; at < MESSAGES; at++) {
        Message sum = own[at], other;
        if (column > 0) sum += (simd_getr(other), other);
        if (column < WIDTH - 1) {
            simd_putr(sum, column + 1);
            continue;
        }
        if (row > 0) sum += (simd_getc(other), other);
        if (row < HEIGHT - 1) simd_putc(sum, row + 1);
        own[at] = sum;
    }
}

// The corner starts only when it has every sum, so no get can take a total for a sum.
static void spread(int row, int column) {
    for (int at = 0; at < MESSAGES; at++) {
        Message total = own[at];
        if (column < WIDTH - 1) {
            simd_getr(total);
        } else {
            if (row < HEIGHT - 1) simd_getc(total);
            else simd_putc(total, EVERYONE);
            simd_putr(total, EVERYONE);
        }
        own[at] = total;
    }
}

void work(void) {
    for (int piece = 0; piece < PIECES; piece++) {
        athread_get(PE_MODE, x[_MYID][piece], own, sizeof own, &replies, 0, 0, 0);
        while (replies != 2 * piece + 1);
        add_up(_ROW, _COL);
        spread(_ROW, _COL);
        athread_put(PE_MODE, own, x[_MYID][piece], sizeof own, &replies, 0, 0);
    }
}
