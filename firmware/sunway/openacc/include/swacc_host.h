/* What the host files that swacc writes need. */
#pragma once
#include <athread.h>

/* Returns how many CPEs athread_spawn starts. */
__SW_INLINE long swacc_start(void) {
  athread_init();
  return athread_get_num_threads();
}

__SW_INLINE long swacc_at_most(long gangs) {
  long cpes = swacc_start();
  return gangs >= 1 && gangs < cpes ? gangs : cpes;
}
