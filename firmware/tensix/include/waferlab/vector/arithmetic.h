// Division, roots and rounding. The vector unit has none of them, so each refines a first guess
// that is made from the bits of its operand.
#pragma once

#include "waferlab/vector/values.h"

namespace waferlab::vector {

constexpr Mask is_zero_or_infinite(Float x) { return x + x == x; }

// 1/x to 17 bits, for an x that is far from both ends of the range.
constexpr Float rough_reciprocal(Float x) {
    Float y = from_bits(0x7EF311C7 - bits(x));
    for (int step = 0; step < 2; ++step) y = fma(y, fnma(x, y, 1), y);
    return y;
}

// a/b, for such a b.
constexpr Float quotient(Float a, Float b) {
    const Float y = rough_reciprocal(b), q = a * y;
    return is_precise(b) ? fma(fnma(b, q, a), y, q) : q;
}

// The reciprocal of a zero or an infinity.
constexpr Float opposite_extreme(Float x) { return from_bits(bits(infinity) - bits(x)); }

constexpr Float reciprocal(Float x) {
    const Float scale = select(abs(x) < 1, 0x1p32f, 0x1p-32f), scaled = x * scale;
    Float y = rough_reciprocal(scaled);
    if (is_precise(x)) y = fma(y, fnma(scaled, y, 1), y);
    return select(is_zero_or_infinite(x), opposite_extreme(x), y * scale);
}

// It is always refined, so that a whole quotient is exact.
constexpr Float divide(Float a, Float b) {
    const Float size = abs(b);
    const Mask tiny = capped(size, abs(a)) < 0x1p-90f;  // then the remainder would underflow
    const Float scale = select(size > 0x1p64f, 0x1p-32f, select(tiny, 0x1p32f, 1));
    const Float top = a * scale, bottom = b * scale;
    const Float y = select(is_zero_or_infinite(b), opposite_extreme(b), rough_reciprocal(bottom));
    const Float q = top * y, refined = fma(fnma(bottom, q, top), y, q);
    return select(abs(refined) > 0, refined, q);
}

// 1/sqrt(x), for a positive x that is far from both ends of the range.
constexpr Float inverse_root(Float x, int steps) {
    const Float half = x * 0.5f;
    Float y = from_bits(0x5F375A86 - (bits(x) >> 1));
    while (steps--) y = fma(y, fnma(half * y, y, 0.5f), y);
    return y;
}

// sqrt(x), for such an x or for +0.
constexpr Float root(Float x) {
    const Float y = inverse_root(x, 2), guess = x * y;
    return is_precise(x) ? fma(fnma(guess, guess, x), y * 0.5f, guess) : guess;
}

constexpr Float sqrt(Float x) {
    const Mask small = x < 1;
    const Float y = root(x * select(small, 0x1p48f, 0x1p-48f)) * select(small, 0x1p-24f, 0x1p24f);
    return select(x < 0, not_a_number, select(is_zero_or_infinite(x), x, y));
}

constexpr Float rsqrt(Float x) {
    const Mask small = x < 1;
    const Float scaled = x * select(small, 0x1p48f, 0x1p-48f);
    const Float y = inverse_root(scaled, is_precise(x) ? 3 : 2) * select(small, 0x1p24f, 0x1p-24f);
    return select(x < 0, not_a_number, select(is_zero_or_infinite(x), opposite_extreme(x), y));
}

constexpr Float cbrt(Float x) {
    const Mask small = abs(x) < 1;
    const Float a = abs(x) * select(small, 0x1p48f, 0x1p-48f), third = 1.0f / 3;
    Float y = from_bits(to_int(fnma(to_float(Int(a)), third, 0x54A2FA80)));  // a^(-1/3)
    for (int step = 0; step < 2; ++step) y = fma(y * third, fnma(a * y, y * y, 1), y);
    const Float square = y * y, guess = a * square;
    const Float refined = fma(fnma(guess * guess, guess, a), square * third, guess);
    const Float size = refined * select(small, 0x1p-16f, 0x1p16f);
    return select(is_zero_or_infinite(x), x, times_sign(size, x));
}

inline constexpr float all_whole = 0x1p23f;  // no f32 from here on has a fraction

constexpr Float trunc(Float x) {
    const Float size = abs(x);
    return select(size < all_whole, times_sign(to_float(to_int(size)), x), x);
}

constexpr Float floor(Float x) {
    const Float whole = trunc(x);
    return select(x < whole, whole - 1, whole);
}

constexpr Float ceil(Float x) {
    const Float whole = trunc(x);
    return select(x > whole, whole + 1, whole);
}

// Ties go to even.
constexpr Float round(Float x) {
    const Float size = abs(x);
    return select(size < all_whole, times_sign(size + all_whole - all_whole, x), x);
}

// To a multiple of 1/scale.
constexpr Float round_fraction(Float x, Float scale) {
    const Float scaled = x * scale;
    return select(abs(scaled) < 2 * all_whole, divide(round(scaled), scale), x);
}

constexpr Float sign(Float x) { return select(abs(x) > 0, times_sign(1, x), x); }

constexpr Mask is_close(Float a, Float b, Float relative, Float absolute) {
    const Float distance = abs(a - b);
    return (a == b) | ((distance < infinity) & (distance <= fma(abs(b), relative, absolute)));
}

}  // namespace waferlab::vector
