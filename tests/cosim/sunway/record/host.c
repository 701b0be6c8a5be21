#include <athread.h>

extern void SLAVE_FUN(work)();

double from[512] __attribute__((aligned(128))), to[4];
volatile long hangs, faults, far;

int main(void) {
    athread_init();
    athread_spawn(work, 0);
    athread_join(); /* joins */
    return 0;
}
