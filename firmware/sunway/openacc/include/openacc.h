/* The calls of OpenACC's library that mean something where the CPEs share the MPE's memory. */
#pragma once
#include <athread.h>

typedef enum {
  acc_device_none,
  acc_device_default,
  acc_device_host,
  acc_device_not_host
} acc_device_t;

__SW_INLINE int acc_get_num_devices(acc_device_t type) { return type != acc_device_none; }
__SW_INLINE acc_device_t acc_get_device_type(void) { return acc_device_not_host; }

#ifdef __sw_slave__
__SW_INLINE int acc_on_device(acc_device_t type) { return type == acc_device_not_host; }
#else
__SW_INLINE int acc_on_device(acc_device_t type) { return type == acc_device_host; }
__SW_INLINE void acc_init(acc_device_t type) { (void)type, athread_init(); }
__SW_INLINE void acc_shutdown(acc_device_t type) { (void)type, athread_halt(); }
#endif
