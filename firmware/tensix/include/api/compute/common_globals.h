// The macros and constants that every compute kernel may use.
#pragma once

#include "llk_defs.h"
#include "waferlab/compute/declarations.h"

#define ALWI inline __attribute__((always_inline))

// Each keeps its statement on one core alone.
#ifdef TRISC_UNPACK
#define UNPACK(...) __VA_ARGS__
#else
#define UNPACK(...)
#endif

#ifdef TRISC_MATH
#define MATH(...) __VA_ARGS__
#else
#define MATH(...)
#endif

#ifdef TRISC_PACK
#define PACK(...) __VA_ARGS__
#else
#define PACK(...)
#endif

inline constexpr bool DST_ACCUM_MODE = waferlab::config::fp32_dst;
inline constexpr bool APPROX = waferlab::config::approximate;
inline constexpr auto MATH_FIDELITY =
    ckernel::MathFidelity(waferlab::config::phases == 1 ? 0 : waferlab::config::phases);
#define DST_SYNC_MODE (::ckernel::DstSync(::waferlab::config::whole_dst))
