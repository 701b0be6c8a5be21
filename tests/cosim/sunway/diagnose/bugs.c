#include <athread.h>
#include <string.h>

#include "bugs.h"

extern SLAVE_FUN(bug)();

double data[1024];
volatile long flag;
long lock = 1;

static int __attribute__((noinline)) is_set(void) { return flag; } /* is_set */

static long __attribute__((noinline)) deep(long n) { /* deep */
    volatile char room[1 << 16];
    room[flag] = n;
    return n ? deep(n + 1) + room[0] : 0;
}

static void __attribute__((noinline)) set(volatile long *word) { *word = 0; } /* set */
static void __attribute__((noinline)) clear(volatile long *word) { set(word); /* clear */ }

int main(int argc, char **argv) {
    const long number = atoi(argv[1]);
    long polls = 0;
    if (number != NO_INIT) athread_init();
    athread_spawn(bug, number); /* spawn */
    if (number == SPAWN_TWICE) athread_spawn(bug, number); /* again */
    if (number == MPE_POLLS) while (!is_set()) polls++;
    if (number == MPE_NULL) {
        for (int turn = 0; turn < 50; turn++) clear(&flag);
        clear((long *)flag); /* last */
    }
    if (number == MPE_STACK) deep(1);
    athread_join(); /* join */
    return polls;
}
