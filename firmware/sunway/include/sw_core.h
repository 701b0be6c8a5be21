/* What the other headers share. The compiler defines the __SW_ numbers from the Python tables. */
#pragma once
#include <stddef.h>

/* So every instruction bears the line of the user's call. */
#define __SW_INLINE static __inline__ __attribute__((always_inline, nodebug, unused))
/* Likewise, for a function that programs also declare for themselves. The runtime has a copy. */
#ifndef __SW_API
#define __SW_API __SW_EXTERN __inline__ __attribute__((gnu_inline, always_inline, nodebug))
#endif
#define __SW_REFUSED(why) __attribute__((unavailable(why)))
#ifdef __cplusplus
#define __SW_EXTERN extern "C"
#else
#define __SW_EXTERN extern
#endif

#define SLAVE_FUN(name) slave_##name

#define __sw_barrier() __asm__ __volatile__("" ::: "memory")
#define __sw_read_register(qualifier, number)                                                      \
  ({                                                                                               \
    unsigned long __value;                                                                         \
    __asm__ qualifier("csrr %0, %1" : "=r"(__value) : "i"(number));                                \
    __value;                                                                                       \
  })

/* The loader sets it to the -cgsp of bsub. */
__SW_EXTERN long __sw_cpes;

__SW_INLINE void __sw_fault(long __cause, long __detail) {
  __asm__ __volatile__("fault %0, %1" ::"r"(__cause), "r"(__detail) : "memory");
}

__SW_INLINE long __sw_call(long __number, long __a, long __b, long __c, long __d) {
  register long __a7 __asm__("a7") = __number, __a0 __asm__("a0") = __a, __a1 __asm__("a1") = __b;
  register long __a2 __asm__("a2") = __c, __a3 __asm__("a3") = __d;
  __asm__ __volatile__("ecall"
                       : "+r"(__a0)
                       : "r"(__a7), "r"(__a1), "r"(__a2), "r"(__a3)
                       : "memory");
  return __a0;
}

__SW_INLINE unsigned long __sw_cycle(void) {
  return __sw_read_register(__volatile__, __SW_CSR_CYCLE);
}

/* These registers never change, so the compiler may keep what it has read. */
#define __SW_PLACE(function, register)                                                             \
  __SW_INLINE int function(void) {                                                                 \
    unsigned long __number = __sw_read_register(, register);                                       \
    __builtin_assume(__number < 64);                                                               \
    return __number;                                                                               \
  }
__SW_PLACE(__sw_id, __SW_CSR_ID)
__SW_PLACE(__sw_row, __SW_CSR_ROW)
__SW_PLACE(__sw_column, __SW_CSR_COLUMN)
__SW_PLACE(__sw_rows, __SW_CSR_ROWS)
__SW_PLACE(__sw_columns, __SW_CSR_COLUMNS)
__SW_PLACE(__sw_group, __SW_CSR_GROUP)
