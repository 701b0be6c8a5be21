#include <slave.h>

#include "bugs.h"

extern double data[1024];
extern volatile long flag;
extern long lock;

__thread_local double buffer[64];
__thread_local volatile int reply;
__thread_local doublev4 kept;

#define BUG(name) static void __attribute__((noinline)) name(void)
#define GET(from, to, size) athread_get(PE_MODE, from, to, size, &reply, 0, 0, 0)

BUG(never_counted) {
    GET(data, buffer, 64);
    while (reply != 2); /* never_counted */
}
BUG(not_zeroed) {
    reply = 5;
    GET(data, buffer, 64);
    while (reply != 1); /* not_zeroed */
}
BUG(not_volatile) {
    int plain = 0;
    athread_get(PE_MODE, data, buffer, 64, &plain, 0, 0, 0);
    while (plain != 2); /* not_volatile */
}
BUG(missed_barrier) {
    if (_MYID != 2) athread_syn(ARRAY_SCOPE, 0xffff); /* missed_barrier */
}
BUG(other_barrier) {
    if (_MYID == 1) athread_syn(COL_SCOPE, 0xff); /* column */
    if (_MYID == 0) athread_syn(ROW_SCOPE, 0xff); /* other_barrier */
}
BUG(no_put) {
    if (_MYID == 0) simd_getr(kept); /* no_put */
}
BUG(wrong_bus) {
    if (_MYID == 2) simd_putc(kept, 0);
    if (_MYID == 0) simd_getr(kept); /* wrong_bus */
}
BUG(no_get) {
    for (int turn = 0; _MYID == 0 && turn < 100; turn++) simd_putr(kept, 1); /* no_get */
}
BUG(held_lock) {
    while (__sync_lock_test_and_set(&lock, 1)); /* held_lock */
}
BUG(counting_poll) {
    long polls = 0;
    while (reply != 1) polls++; /* counting_poll */
    flag = polls;
}
BUG(long_count) {
    for (volatile int turn = 0; _MYID == 0 && turn < 40000; turn++);
}
BUG(slow_flag) {
    long polls = 0;
    long_count();
    if (_MYID == 0) flag = 1;
    while (_MYID == 1 && !flag) polls++;
    buffer[0] = polls;
}
BUG(taking_turns) { /* at most moments all are polling, while a store is on its way */
    long polls = 0;
    for (int turn = 0; turn < 3000; turn++) {
        while (flag != _MYID) polls++;
        flag = (_MYID + 1) % 4;
    }
    buffer[0] = polls;
}
BUG(in_flight) {
    GET(data, buffer, sizeof buffer); /* get */
    data[0] = buffer[60]; /* in_flight */
}
BUG(source_changed) {
    athread_put(PE_MODE, buffer, data, sizeof buffer, &reply, 0, 0); /* put */
    buffer[63] = 1; /* source_changed */
}
BUG(odd_size) { GET(data, buffer, 6); /* odd_size */ }
BUG(odd_address) { GET((char *)data + 2, buffer, 8); /* odd_address */ }
BUG(swapped) { GET(buffer, data, 8); /* swapped */ }
BUG(too_long) { GET(data, buffer, 1 << 20); /* too_long */ }
BUG(global_reply) { athread_get(PE_MODE, data, buffer, 8, &flag, 0, 0, 0); /* global_reply */ }
BUG(broadcast_put) { athread_put(BCAST_MODE, buffer, data, 8, &reply, 0, 0); /* broadcast_put */ }
BUG(odd_vector) { simd_load(kept, &buffer[1 + reply]); /* odd_vector */ }
BUG(large_frame) { /* large_frame */
    volatile double local[10000];
    local[reply] = 1;
}
BUG(ldm_full) {
    ldm_malloc(40000);
    ldm_malloc(30000); /* ldm_full */
}
BUG(bad_free) { ldm_free(buffer, 8); /* bad_free */ }
BUG(null_pointer) { ((long *)flag)[2] = 1; /* null_pointer */ }
BUG(put_to_self) { simd_putr(kept, _COL); /* put_to_self */ }
BUG(bad_call) { ((void (*)(void))flag)(); /* bad_call */ }
BUG(reply_by_value) { athread_get(PE_MODE, data, buffer, 8, reply, 0, 0, 0); /* reply_by_value */ }

static inline void await(int count) { while (reply != count); /* await */ }
static void __attribute__((noinline)) fetch(int bytes, int count) {
    double room[count]; /* so that its frame has no fixed size */
    GET(data, room, bytes); /* fetch */
    await(count); /* awaits */
}
BUG(in_helpers) {
    fetch(8, 1);
    fetch(8, 3); /* in_helpers */
}
BUG(fault_in_helpers) {
    fetch(8, 1);
    fetch(6, 2); /* fault_in_helpers */
}
BUG(wrong_place) {
    if (_MYID == 1) simd_putc(kept, 1);
    if (_MYID == 0) simd_getr(kept); /* wrong_place */
}
__attribute__((optnone)) BUG(slow_poll) { /* its load, mostly unanswered, replaces its own base */
    long polls = 0;
    while (!flag) polls++; /* slow_poll */
}

void bug(long number) {
    static void (*const bugs[MPE_STACK + 1])(void) = {
        never_counted, not_zeroed, not_volatile, missed_barrier, other_barrier, no_put, wrong_bus,
        no_get, held_lock, counting_poll, [LONG_COUNT] = long_count, slow_flag, taking_turns, in_flight,
        source_changed, odd_size, odd_address, swapped, too_long, global_reply, broadcast_put,
        odd_vector, large_frame, ldm_full, bad_free, null_pointer, put_to_self, bad_call,
        reply_by_value, in_helpers, fault_in_helpers, wrong_place, slow_poll,
    };
    if (bugs[number]) bugs[number]();
}
