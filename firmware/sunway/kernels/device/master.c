#include <athread.h>

extern void SLAVE_FUN(work)();

int main(void) {
    athread_init();
    athread_spawn(work, 0);
    athread_join();
    return 0;
}
