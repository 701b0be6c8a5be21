/* How the MPE starts and waits for the CPEs. See docs/sunway/athread.md. */
#pragma once
#ifdef __sw_slave__
#include <slave.h>
#else
#include <stdio.h>
#include <stdlib.h>
#include <sw_core.h>

#ifndef HLINE /* public programs print this rule without defining it */
#define HLINE "==================================================================\n"
#endif
#define slave_SLAVE_FUN(name) slave_##name /* for athread_spawn(SLAVE_FUN(f), ...) */

__SW_EXTERN void __sw_start_cpe(void);
__SW_EXTERN long __sw_threads; /* that athread_spawn starts, or 0 before athread_init */

__SW_INLINE unsigned long __sw_first(long __count) { return __count ? ~0UL >> (64 - __count) : 0; }
__SW_INLINE unsigned long __sw_running(void) {
  unsigned long __mask;
  __asm__ __volatile__("csrr %0, %1" : "=r"(__mask) : "i"(__SW_CSR_RUNNING) : "memory");
  return __mask;
}

__SW_API int athread_init(void) {
  if (!__sw_threads) __sw_threads = __sw_cpes;
  return 0;
}
__SW_API int athread_idle(void) { return __sw_threads && !__sw_running(); }
__SW_API int athread_halt(void) { return __sw_running() != 0; }
__SW_API int athread_get_max_threads(void) { return __sw_cpes; }
__SW_API int athread_get_num_threads(void) { return __sw_threads ? __sw_threads : __sw_cpes; }
__SW_API int athread_set_num_threads(int __count) {
  if (__count < 1 || __count > __sw_cpes) return 1;
  __sw_threads = __count;
  return 0;
}

__SW_API int __real_athread_spawn_group(unsigned long __mask, const void *__function,
                                        const volatile void *__argument) {
  if (!__sw_threads) __sw_fault(__SW_FAULT_NOT_INITIALISED, 0);
  __asm__ __volatile__("spawn.with %0, %1\n\tspawn %2, %3" ::"r"(__argument), "r"(__function),
                       "r"(__sw_start_cpe), "r"(__mask)
                       : "memory");
  return 0;
}
__SW_API int __real_athread_spawn(const void *__function, const volatile void *__argument) {
  return __real_athread_spawn_group(__sw_first(__sw_threads), __function, __argument);
}
__SW_API int __real_athread_create(int __id, const void *__function,
                                   const volatile void *__argument) {
  if (__id < 0 || __id >= __sw_cpes) return -1;
  __real_athread_spawn_group(1UL << __id, __function, __argument);
  return __id;
}
#define athread_spawn(function, argument)                                                          \
  __real_athread_spawn((void *)slave_##function, (void *)(long)(argument))
#define athread_spawn_group(mask, function, argument)                                              \
  __real_athread_spawn_group(mask, (void *)slave_##function, (void *)(long)(argument))
#define athread_create(id, function, argument)                                                     \
  __real_athread_create(id, (void *)slave_##function, (void *)(long)(argument))

__SW_API int athread_join_group(unsigned long __mask) {
  __asm__ __volatile__("join %0" ::"r"(__mask) : "memory");
  return 0;
}
__SW_API int athread_join(void) { return athread_join_group(~0UL); }
__SW_API int athread_wait(int __id) { return athread_join_group(1UL << (__id & 63)); }
__SW_API int athread_end(int __id) { return athread_wait(__id); }
__SW_API int athread_try_join_group(unsigned long __mask) {
  return (__sw_running() & __mask) != 0;
}
__SW_API unsigned long athread_idle_group(void) {
  return __sw_first(__sw_cpes) & ~__sw_running();
}

/* The real machine's faster way to start all the CPEs. Here it is the same as the usual one. */
#define athread_spawn64 athread_spawn
#define athread_join64 athread_join
__SW_API int athread_enter64(void) { return athread_init(); }
__SW_API int athread_leave64(void) { return 0; }

__SW_API unsigned long athread_time_cycle(void) { return __sw_cycle(); }

__SW_EXTERN long __sw_no_ldm __SW_REFUSED(
    "h2ldm and IO_addr are not supported: the MPE cannot reach an LDM, so pass the value in main "
    "memory");
#define h2ldm(...) __sw_no_ldm
#define IO_addr(...) __sw_no_ldm
#endif
