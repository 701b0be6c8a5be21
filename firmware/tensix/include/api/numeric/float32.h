// FP32 values, as their bits.
#pragma once

inline constexpr uint32_t POS_INF_FLOAT32 = 0x7F800000, NEG_INF_FLOAT32 = 0xFF800000;
inline constexpr uint32_t NAN_FLOAT32 = 0x7FFFFFFF;
inline constexpr uint32_t FLOAT32_SIGN_MASK = 0x80000000, FLOAT32_MAGNITUDE_MASK = 0x7FFFFFFF;
inline constexpr uint32_t FLOAT32_EXPONENT_MASK = 0x7F800000, FLOAT32_MANTISSA_MASK = 0x007FFFFF;

// As IEEE compares them.
WAFERLAB_API bool float32_greater(uint32_t a, uint32_t b) {
    const int32_t size_a = a & FLOAT32_MAGNITUDE_MASK, size_b = b & FLOAT32_MAGNITUDE_MASK;
    const bool ordered = size_a <= int32_t{POS_INF_FLOAT32} && size_b <= int32_t{POS_INF_FLOAT32};
    return ordered && (a >> 31 ? -size_a : size_a) > (b >> 31 ? -size_b : size_b);
}
