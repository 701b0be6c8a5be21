// BF16 values, as their bits.
#pragma once

inline constexpr uint16_t POS_INF_BFLOAT16 = 0x7F80, NEG_INF_BFLOAT16 = 0xFF80,
                          NAN_BFLOAT16 = 0x7FFF;
inline constexpr uint16_t BFLOAT16_SIGN_MASK = 0x8000, BFLOAT16_MAGNITUDE_MASK = 0x7FFF;
inline constexpr uint16_t BFLOAT16_EXPONENT_MASK = 0x7F80, BFLOAT16_MANTISSA_MASK = 0x007F;

WAFERLAB_API float bf16_to_fp32(uint16_t bits) {
    return __builtin_bit_cast(float, uint32_t{bits} << 16);
}
WAFERLAB_API uint16_t fp32_to_bf16_truncate(float value) {
    return __builtin_bit_cast(uint32_t, value) >> 16;
}

// It rounds to nearest even.
WAFERLAB_API uint16_t fp32_to_bf16(float value) {
    return (__builtin_bit_cast(uint32_t, value) + 0x7FFF + fp32_to_bf16_truncate(value) % 2) >> 16;
}

// By sign and magnitude, so −0 is below +0.
WAFERLAB_API bool bfloat16_greater(uint16_t a, uint16_t b) {
    const auto rank = [](uint16_t bits)
                          WAFERLAB_LAMBDA { return bits >> 15 ? 0x7FFF - bits : bits; };
    return rank(a) > rank(b);
}
