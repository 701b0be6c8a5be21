/* The first CPE times one kind of loop, from a barrier before it to a barrier after it. */
#include <simd.h>
#include <slave.h>

#include "probe.h"

#define TIMES(n) _Pragma("unroll") for (int k = 0; k < n; k++)
#define EACH_ROUND _Pragma("nounroll") for (int round = p.rounds; round; round--)
#define FORGET() __asm__ __volatile__("" ::: "memory")

static __thread_local double x[BUFFER], y[BUFFER];
static __thread_local struct probe own;
static __thread_local volatile int reply;
static __thread_local volatile double kept;

#define EIGHT(step) step(0) step(1) step(2) step(3) step(4) step(5) step(6) step(7)
#define LOAD_X(k) doublev4 x##k; simd_load(x##k, x + i + 4 * k);
#define LOAD_Y(k) doublev4 y##k; simd_load(y##k, y + i + 4 * k);
#define STORE_COPY(k) simd_store(x##k, y + i + 4 * k);
#define STORE_TRIAD(k) simd_store(x##k + 3.0 * y##k, y + i + 4 * k);

static void triad(int doubles) {
  for (long i = 0; i < doubles; i += 4) { LOAD_X(0) LOAD_Y(0) STORE_TRIAD(0) }
}

static void unrolled_triad(void) {
  for (long i = 0; i < BUFFER; i += 32) { EIGHT(LOAD_X) EIGHT(LOAD_Y) EIGHT(STORE_TRIAD) }
}

static void unrolled_copy(void) {
  for (long i = 0; i < BUFFER; i += 32) { EIGHT(LOAD_X) EIGHT(STORE_COPY) }
}

/* It waits for its gets, computes, and waits for its put, with no double buffering. */
static void stream(struct probe p) {
  int asks = p.mode == PE_MODE || (p.mode == ROW_MODE ? _COL : _MYID) == 0, awaited = 0;
  long at = _ROW * p.pitch + _COL * p.step;
  reply = 0;
  athread_syn(ARRAY_SCOPE, 0xffff);
  EACH_ROUND {
    char *first = (char *)b + at, *second = (char *)c + at, *result = (char *)a + at;
    if (asks && p.gets > 0) athread_get(p.mode, first, x, p.size, &reply, 255, p.gap, p.block);
    if (asks && p.gets > 1) athread_get(p.mode, second, y, p.size, &reply, 255, p.gap, p.block);
    for (awaited += p.gets; reply < awaited;);
    FORGET();
    if (p.gets > 1) triad(p.size / 8);
    if (p.puts) athread_put(p.mode, p.gets > 1 ? y : x, result, p.size, &reply, p.gap, p.block);
    for (awaited += p.puts; reply < awaited;);
    at += 8 * p.pitch;
  }
}

static void follow(struct probe p, char *zeros) {
  long offset = 0;
  EACH_ROUND offset = *(volatile long *)(zeros + offset);
  kept = offset;
}

static void latencies(struct probe p) {
  doublev4 v = x[0] + 1.0, w = y[0] + 1.0;
  void *link = &link;
  void *volatile *next = link;
  if (p.kind == FMA) EACH_ROUND TIMES(8) v = simd_vmad(v, w, w);
  if (p.kind == DIVIDE) EACH_ROUND TIMES(8) v = w / v;
  if (p.kind == LOAD) EACH_ROUND TIMES(8) next = *next;
  kept = v[0] + (next == 0);
}

static void messages(struct probe p) {
  doublev4 v = x[0];
  int first = _MYID == 0;
  if (p.kind == PING_PONG && first) EACH_ROUND TIMES(4) { simd_putr(v, 1); simd_getr(v); }
  if (p.kind == PING_PONG && !first) EACH_ROUND TIMES(4) { simd_getr(v); simd_putr(v, 0); }
  if (p.kind == PUTS && first) EACH_ROUND TIMES(8) simd_putr(v, 1);
  if (p.kind == PUTS && !first) EACH_ROUND TIMES(8) simd_getr(v);
}

void measure(void) {
  reply = 0;
  athread_get(PE_MODE, &probe, &own, sizeof own, &reply, 0, 0, 0);
  while (reply != 1);
  FORGET();
  struct probe p = own;
  athread_syn(ARRAY_SCOPE, 0xffff);
  long start = athread_stime_cycle();
  if (_MYID < p.cpes) {
    if (p.kind == STREAM) stream(p);
    else if (p.kind == DIRECT) follow(p, (void *)a);
    else if (p.kind == LDM_COPY) EACH_ROUND { unrolled_copy(); FORGET(); }
    else if (p.kind == LDM_TRIAD) EACH_ROUND { triad(BUFFER); FORGET(); }
    else if (p.kind == LDM_TUNED_TRIAD) EACH_ROUND { unrolled_triad(); FORGET(); }
    else if (p.kind <= LOAD) latencies(p);
    else messages(p);
  }
  athread_syn(ARRAY_SCOPE, 0xffff);
  if (_MYID == 0) cycles = athread_stime_cycle() - start;
}
