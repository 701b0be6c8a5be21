// Exponentials, logarithms and powers.
#pragma once

#include "waferlab/vector/arithmetic.h"

namespace waferlab::vector {

inline constexpr float ln2 = 0.693147180559945f, log2_e = 1.44269504088896f;
// Their sum is ln 2, and the first has so few bits that its product with an exponent is exact.
inline constexpr float ln2_high = 0.693145751953125f, ln2_low = 1.42860682030942e-6f;
// Adding this rounds to a whole number, and leaves that in the low bits.
inline constexpr float rounder = 0x1.8p23f;

// The number 2^whole e^rest, with `rest` within ln(2)/2 of zero. `whole` counts modulo 1024.
struct Exponential {
    Uint whole;
    Float rest;

    // (e^rest - 1 - rest) / rest^2
    constexpr Float series() const {
        return polynomial(rest, {0.50001657f, 0.16749737f, 0.04160994f},
                          {0.49999997f, 0.16666546f, 0.041667435f, 0.008366265f, 0.0013870675f});
    }

    // 2^whole comes in two halves, so that the product can overflow and underflow as it should.
    constexpr Float value() const {
        const Float near_one = fma(fma(series(), rest, 1), rest, 1);
        const Uint half = whole >> 1 << fraction_bits;
        const Uint other_half = (whole << fraction_bits) - half + one_bits;
        return from_bits(bits(near_one) + half) * from_bits(other_half);
    }
};

// e^x. A NaN is lost.
constexpr Exponential exponential(Float x, float lowest = -105, float highest = 90) {
    x = capped(floored(x, lowest), highest);
    const Float rounded = fma(x, log2_e, rounder), whole = rounded - rounder;
    if (!is_precise(x)) return {bits(rounded), fnma(whole, ln2, x)};
    return {bits(rounded), fnma(whole, ln2_low, fnma(whole, ln2_high, x))};
}

constexpr Float exp(Float x) { return unless_nan(x, exponential(x).value()); }

// e^(x + tail), where `tail` is what rounding took from x.
constexpr Float exp(Float x, Float tail) {
    Exponential power = exponential(x);
    power.rest = power.rest + tail;
    return unless_nan(x, power.value());
}

constexpr Float exp2(Float x) {
    const Float limited = capped(floored(x, -152), 129), rounded = limited + rounder;
    const Float rest = (limited - (rounded - rounder)) * ln2;
    return unless_nan(x, Exponential{bits(rounded), rest}.value());
}

constexpr Float expm1(Float x) {
    const Exponential power = exponential(x, -20, 89);
    const Float small = fma(power.rest * power.rest, power.series(), power.rest);
    const Float half_scale = from_bits((power.whole + 126) << fraction_bits);
    return select(abs(x) > 0x1p-60f, fma(small, half_scale, half_scale - 0.5f) * 2, x);
}

// The number 2^exponent (1 + fraction), with 1 + fraction between sqrt(1/2) and sqrt(2).
struct Logarithm {
    Float exponent, fraction;

    // ln(1 + fraction)
    constexpr Float series() const {
        const Float rest =
            polynomial(fraction, {-0.4995352f, 0.33570805f, -0.26993105f, 0.1784241f},
                       {-0.4999999f, 0.3333395f, -0.25001794f, 0.19962054f, -0.16569693f,
                        0.14917445f, -0.14312837f, 0.087425716f});
        return fma(fraction * fraction, rest, fraction);
    }

    constexpr Float value() const { return fma(exponent, ln2, series()); }
};

// That exponent, for a positive normal number.
constexpr Int exponent_of(Float x) { return (Int(x) - 0x3F3504F3) >> fraction_bits; }

// For a positive finite x.
constexpr Logarithm logarithm(Float x) {
    const Mask subnormal = x < 0x1p-126f;
    const Float normal = select(subnormal, x * 0x1p23f, x);
    const Int exponent = exponent_of(normal);
    return {to_float(exponent - (Int(subnormal) & 23)),
            from_bits(Int(normal) - (exponent << fraction_bits)) - 1};
}

// `result` if x is positive and finite, and otherwise what any logarithm of x is.
constexpr Float logarithm_or_extreme(Float x, Float result) {
    const Float positive = select(x < infinity, result, x);
    return select(x == 0, -infinity, select(x > 0, positive, not_a_number));
}

constexpr Float log(Float x) { return logarithm_or_extreme(x, logarithm(x).value()); }

constexpr Float log2(Float x) {
    const Logarithm parts = logarithm(x);
    return logarithm_or_extreme(x, fma(parts.series(), log2_e, parts.exponent));
}

// For a finite x above -1. The fraction is made from x itself, since 1 + x has lost its low bits.
constexpr Float log1p_within(Float x) {
    const Int exponent = exponent_of(x + 1);
    const Float scale = from_bits((129 - exponent) << fraction_bits) * 0.25f;  // 2^-exponent
    return Logarithm{to_float(exponent), fma(x, scale, scale - 1)}.value();
}

constexpr Float log1p(Float x) {
    return select(x == 0, x, logarithm_or_extreme(x + 1, log1p_within(x)));
}

struct Pair {
    Float high, low;
};

// ln(x) to some 32 bits, for a positive finite x. With s = f/(2 + f), ln(1 + f) is 2 atanh(s).
constexpr Pair long_log(Float x) {
    const auto [exponent, f] = logarithm(x);
    const Float inverse = rough_reciprocal(f + 2), guess = f * inverse;
    const Float correction = fnma(guess, f, fnma(guess, 2, f)) * inverse;
    const Float s = guess + correction, square = s * s;
    const Float cubic = polynomial(square, {0.66666776f, 0.3997758f, 0.29870942f}) * square;
    const Float small = fma(exponent, ln2_low, fma(cubic, s, correction * 2));
    const Float large = fma(exponent, ln2_high, guess * 2);
    const Float rest = fma(guess, 2, fms(exponent, ln2_high, large)) + small;
    const Float high = large + rest;
    return {high, large - high + rest};
}

// With the special cases of C's pow.
constexpr Float pow(Float x, Float y) {
    const Float size = abs(x);
    const Pair exact = long_log(size);
    const Float high = logarithm_or_extreme(size, exact.high), product = y * high;
    const Float tail = select(abs(product) < 128, fma(y, exact.low, fms(y, high, product)), 0);
    const Float magnitude = select((y == 0) | (size == 1), 1, exp(product, tail));

    const Mask all_even = abs(y) >= 2 * all_whole;
    const Int whole = select(all_even, Int(0), to_int(y));
    const Mask is_whole = all_even | (to_float(whole) == y);
    const Float odd_sign = from_bits(Uint(whole << 31) & bits(x));
    const Mask imaginary = (x < 0) & (size < infinity);
    return select(is_whole, times_sign(magnitude, odd_sign),
                  select(imaginary, not_a_number, magnitude));
}

// ln(1 + e^x)
constexpr Float softplus(Float x) {
    return at_least(x, 0) + log1p_within(exponential(-abs(x)).value());
}

constexpr Float logaddexp(Float a, Float b) {
    const Float distance = select(a == b, 0, abs(a - b));
    return max(a, b) + log1p_within(exponential(-distance).value());
}

constexpr Float logaddexp2(Float a, Float b) {
    const Float distance = select(a == b, 0, abs(a - b));
    return fma(log1p_within(exp2(-distance)), log2_e, max(a, b));
}

}  // namespace waferlab::vector
