/* The heap of a CPE's LDM. See docs/sunway/athread.md. */
#pragma once
#include <sw_core.h>

#ifdef __sw_slave__
__SW_EXTERN void *__sw_ldm_take(size_t);
__SW_EXTERN int __sw_ldm_give(void *, size_t);
__SW_EXTERN long get_allocatable_size(void);
__SW_EXTERN void ldm_free_all(void);

__SW_API void *ldm_malloc(size_t __bytes) {
  void *__block = __sw_ldm_take(__bytes);
  if (!__block) __sw_fault(__SW_FAULT_LDM_FULL, __bytes);
  return __block;
}
__SW_API void ldm_free(void *__block, size_t __bytes) {
  if (!__sw_ldm_give(__block, __bytes)) __sw_fault(__SW_FAULT_BAD_LDM_FREE, (long)__block);
}
#endif
