// Attributes that kernels write. Their own functions keep their lines, unlike the API's.
#pragma once

#define FORCE_INLINE inline __attribute__((always_inline))
#define tt_l1_ptr
#define tt_reg_ptr
