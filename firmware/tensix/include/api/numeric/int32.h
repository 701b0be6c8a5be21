// The limits of 32-bit integers, under the names that match the floats'.
#pragma once

inline constexpr int32_t POS_INF_INT32 = INT32_MAX, NEG_INF_INT32 = INT32_MIN;
inline constexpr uint32_t INT32_SIGN_MASK = 0x80000000;

WAFERLAB_API bool int32_greater(int32_t a, int32_t b) { return a > b; }
