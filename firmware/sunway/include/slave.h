/* What a CPE's code can call. See docs/sunway/athread.md. */
#pragma once
#include <dma.h>
#include <ldm.h>
#include <stdio.h>
#include <stdlib.h>

#define _MYID __sw_id()
#define _PEN __sw_id()
#define _ROW __sw_row()
#define _COL __sw_column()
#define _CGN __sw_group()

#ifdef __sw_slave__
__SW_API int athread_get_id(int __core) { return __core < 0 ? __sw_id() : __core; }
__SW_API int athread_get_core(int __id) { return athread_get_id(__id); }
__SW_API int athread_get_max_threads(void) { return __sw_cpes; }
__SW_API unsigned long athread_stime_cycle(void) { return __sw_cycle(); }

/* Sunway's compiler does not count these arguments, so programs drop or add zeros at the end. */
#define athread_get(...) __sw_fetch_with(__VA_ARGS__, 0, 0, 0, 0)
#define athread_put(...) __sw_store_with(__VA_ARGS__, 0, 0, 0)
#define __sw_fetch_with(mode, source, target, bytes, reply, mask, gap, block, ...)                 \
  ({                                                                                               \
    __sw_dma(1, mode, (long)(source), (long)(target), bytes, (long)(reply), mask, gap, block);     \
    __sw_done();                                                                                   \
  })
#define __sw_store_with(mode, source, target, bytes, reply, gap, block, ...)                       \
  ({                                                                                               \
    __sw_dma(0, mode, (long)(target), (long)(source), bytes, (long)(reply), 0, gap, block);        \
    __sw_done();                                                                                   \
  })
__SW_INLINE int __sw_done(void) { return 0; }

typedef enum { ROW_SCOPE, COL_SCOPE, ARRAY_SCOPE } __sw_scope;

/* For the array, the mask's low byte names columns and its next byte rows. */
__SW_API void athread_syn(int __scope, int __mask) {
  unsigned long __low = __mask & 0xff, __cpes = ~0UL;
  int __row;
  if (__scope == ROW_SCOPE) {
    __asm__ __volatile__("sync.row %0" ::"r"(__low) : "memory");
  } else if (__scope == COL_SCOPE) {
    __asm__ __volatile__("sync.column %0" ::"r"(__low) : "memory");
  } else {
    if ((__mask & 0xffff) != 0xffff) {
      __low &= (1 << __sw_columns()) - 1;
      for (__cpes = __row = 0; __row < __sw_rows(); __row++)
        if (__mask >> (8 + __row) & 1) __cpes |= __low << __row * __sw_columns();
    }
    __asm__ __volatile__("sync.array %0" ::"r"(__cpes) : "memory");
  }
}

#endif
