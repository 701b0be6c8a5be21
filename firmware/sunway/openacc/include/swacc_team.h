/* A region's memory in the LDM, and how its CPEs meet. */
#pragma once
#include <slave.h>

/* A fault or a profile gives such a function the line of its caller. */
#define SWACC_FUNCTION static __attribute__((noinline, nodebug, unused))

#define SWACC_NEAR_BYTES 1024 /* the largest struct that each CPE copies unasked */

__SW_INLINE long swacc_min(long a, long b) { return a < b ? a : b; }
__SW_INLINE long swacc_max(long a, long b) { return a > b ? a : b; }
__SW_INLINE long swacc_abs(long a) { return a < 0 ? -a : a; }
__SW_INLINE long swacc_round_up(long bytes, long unit) { return (bytes + unit - 1) & -unit; }

/* Each allocation follows one of these. */
typedef struct __attribute__((aligned(32))) swacc_block {
  struct swacc_block *earlier;
  long bytes;
  volatile unsigned reply;
} swacc_block;

__attribute__((weak)) __thread_local swacc_block *swacc_latest;
__attribute__((weak)) __thread_local long swacc_memory_end;
__attribute__((weak, aligned(32))) char swacc_board[64 * 32]; /* a value from each CPE */
__attribute__((weak)) int swacc_locked;

SWACC_FUNCTION void *swacc_allocate(long bytes) {
  swacc_block *block = ldm_malloc(sizeof *block + bytes);
  block->earlier = swacc_latest;
  block->bytes = sizeof *block + bytes;
  block->reply = 0;
  swacc_latest = block;
  return block + 1;
}

/* Frees that allocation, and all the later ones. */
SWACC_FUNCTION void swacc_release(void *first) {
  swacc_block *block;
  do {
    block = swacc_latest;
    swacc_latest = block->earlier;
    ldm_free(block, block->bytes);
  } while (block + 1 != first);
}

__SW_INLINE void *swacc_copy(const void *source, long bytes) {
  char *copy = swacc_allocate(bytes);
  volatile unsigned *reply = &swacc_latest->reply;
  if ((long)source % 4) return __builtin_memcpy(copy, source, bytes);
  athread_get(PE_MODE, source, copy, swacc_round_up(bytes, 4), reply, 0, 0, 0);
  dma_wait(reply, 1);
  return copy;
}

__SW_INLINE void *swacc_near(void *source, long bytes) {
  return bytes <= SWACC_NEAR_BYTES ? swacc_copy(source, bytes) : source;
}

/* The arguments are on the MPE's stack, near the end of a memory whose size is a power of two. */
__SW_INLINE void *swacc_enter(const void *arguments, long bytes) {
  long end = __SW_MAIN_BASE;
  while (end <= (long)arguments) end *= 2;
  swacc_memory_end = end;
  return swacc_copy(arguments, bytes);
}

/* Among the CPEs from 0 to cpes - 1, which athread_syn's mask of rows and columns cannot name. */
__SW_INLINE void swacc_barrier(long cpes) {
  __asm__ __volatile__("sync.array %0" ::"r"(~0UL >> (64 - cpes)) : "memory");
}

__SW_INLINE void swacc_lock(void) {
  while (__atomic_exchange_n(&swacc_locked, 1, __ATOMIC_ACQUIRE))
    while (__atomic_load_n(&swacc_locked, __ATOMIC_RELAXED)) {
    }
}
__SW_INLINE void swacc_unlock(void) { __atomic_store_n(&swacc_locked, 0, __ATOMIC_RELEASE); }

/* `all` is the latest allocation, and starts with this CPE's value. It gets every CPE's. */
__SW_INLINE void swacc_gather(void *all, long bytes, long cpes) {
  volatile unsigned *reply = &swacc_latest->reply;
  athread_put(PE_MODE, all, swacc_board + _MYID * bytes, bytes, reply, 0, 0);
  dma_wait(reply, 1);
  swacc_barrier(cpes);
  athread_get(PE_MODE, swacc_board, all, cpes * bytes, reply, 0, 0, 0);
  dma_wait(reply, 2);
  swacc_barrier(cpes);
}

/* Every CPE combines the values in the same order, so all have the same result in every run. */
#define SWACC_REDUCE(name, combined)                                                               \
  do {                                                                                             \
    struct __attribute__((aligned(4))) {                                                           \
      __typeof__(name) swacc_value;                                                                \
    } *swacc_all = swacc_allocate(swacc_cpes * sizeof *swacc_all);                                 \
    long swacc_cpe;                                                                                \
    swacc_all->swacc_value = name;                                                                 \
    swacc_gather(swacc_all, sizeof *swacc_all, swacc_cpes);                                        \
    name = swacc_all->swacc_value;                                                                 \
    for (swacc_cpe = 1; swacc_cpe < swacc_cpes; swacc_cpe++) {                                     \
      __typeof__(name) swacc_other = swacc_all[swacc_cpe].swacc_value;                             \
      name = combined;                                                                             \
    }                                                                                              \
    swacc_release(swacc_all);                                                                      \
  } while (0)

/* If any CPE has changed the variable, all get a changed value. */
#define SWACC_MERGE(name, before)                                                                  \
  SWACC_REDUCE(name, __builtin_memcmp(&swacc_other, &before, sizeof before) ? swacc_other : name)
