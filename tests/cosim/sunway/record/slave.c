/* CPE 0 is late, so that each of the others waits for it in a way of its own. */
#include <slave.h>

extern double from[512], to[4];
extern volatile long hangs, faults, far;

__thread_local double own[512] __attribute__((aligned(32)));
__thread_local volatile int reply;

/* 100 x (8 + 2 + 1) operations, and then 3 + 2 x 2 + 4 + 8. */
static void count(void) {
    for (int turn = 0; turn < 100; turn++)
        __asm__ volatile("vsetivli zero, 4, e64, m1, ta, ma; vfmacc.vv v1, v2, v3;" /* </script><b>x</b> */
                         "fmadd.d ft0, ft1, ft1, ft1; fmul.d ft2, ft1, ft1; fmv.d ft3, ft1"
                         ::: "v1", "ft0", "ft2", "ft3", "vl", "vtype");
    __asm__ volatile("li t0, 3; vsetvli t0, t0, e64, m1, ta, ma; vfadd.vv v1, v2, v3;"
                     "vmv.v.i v0, 13; vfmacc.vv v1, v2, v3, v0.t;"
                     "vsetvli t0, zero, e32, mf2, ta, ma; vsetvli zero, zero, e64, m1, ta, ma;"
                     "vfmul.vv v1, v2, v3;"
                     "li t0, 100; vsetvli zero, t0, e32, m1, ta, ma; vfsub.vv v1, v2, v3"
                     ::: "t0", "v0", "v1", "vl", "vtype");
}

void work(void) {
    doublev4 message = 0;
    if (_MYID == 0) {
        count();
        if (faults) *(volatile int *)8 = 0; /* faults */
        if (!hangs) simd_putr(message, 1); /* puts */
    }
    if (_MYID == 1) simd_getr(message); /* gets */
    if (_MYID == 2) {
        athread_get(PE_MODE, from, own, sizeof own, &reply, 0, 0, 0); /* fetches */
        while (reply != 1); /* spins */
    }
    if (_MYID == 4) own[0] = far; /* loads */
    athread_syn(ARRAY_SCOPE, 0xFFFF); /* meets */
}
