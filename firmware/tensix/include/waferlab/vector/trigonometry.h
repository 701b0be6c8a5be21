// The circular functions and their inverses.
#pragma once

#include "waferlab/vector/arithmetic.h"

namespace waferlab::vector {

inline constexpr float pi = 3.14159265358979f;

// Some quarter turns, modulo 4, and then `rest` radians, which is within pi/4 of zero.
struct Angle {
    Uint quarters;
    Float rest;
};

// |x| as an angle, by Payne and Hanek's method, which holds over the whole range. x is a 24-bit
// integer times a power of two, so only 96 bits of 1/(2 pi) matter to the fraction of a turn.
constexpr Angle angle_of(Float x) {
    constexpr uint32_t turns_per_radian[] = {0,          0x28BE60DB, 0x9391054A, 0x7F09D5F4,
                                             0x7D4D3770, 0x36D8A566, 0x4F10E410, 0x7F9458EA};
    const Float size = abs(x);
    const Uint first_bit = (bits(size) >> fraction_bits) - 118, complement = ~first_bit;
    const Mask before[] = {first_bit < 32, first_bit < 64, first_bit < 96, first_bit < 128};
    const auto word = [&](int number) {
        Uint chosen = turns_per_radian[number + 4];
        for (int at = 3; at >= 0; --at)
            chosen = select(before[at], turns_per_radian[number + at], chosen);
        return chosen;
    };
    const auto shifted = [&](Uint high, Uint low) {
        return high << first_bit | low >> 1 >> complement;
    };
    const Uint words[] = {word(0), word(1), word(2), word(3)};
    const Uint top = shifted(words[0], words[1]), middle = shifted(words[1], words[2]);

    // The unit is 2^-32 turns. The multiplier has no upper word, so floats make the carry.
    const Uint fraction = bits(size) & 0x7FFFFF;
    const Float significand = from_bits(fraction | bits(0.5f)), upper = to_float(Int(middle >> 8));
    const Float high = significand * upper;
    Uint lower = middle << 24;
    if (is_precise(x)) lower = lower | shifted(words[2], words[3]) >> 8;
    const Float low =
        fma(significand * 0x1p-31f, to_float(Int(lower >> 1)), fms(significand, upper, high));
    const Int carry = to_int(high);
    const Uint turns = (fraction | 0x800000) * top + Uint(carry);

    const Uint quarters = (turns + 0x20000000) >> 30;
    const Float units = to_float(Int(turns - (quarters << 30))) + (high - to_float(carry)) + low;
    const Mask small = size < pi / 4;
    // size - size is a NaN for an infinity.
    return {select(small, Uint(0), quarters),
            select(small, size, fma(units, pi * 0x1p-31f, size - size))};
}

constexpr Float sine_near_zero(Float x, Float square) {
    const Float series = polynomial(square, {-0.1666338f, 0.008163016f},
                                    {-0.16666655f, 0.008332188f, -0.00019518085f});
    return fma(series * square, x, x);
}

constexpr Float cosine_near_zero(Float square) {
    return polynomial(square, {1, -0.4997598f, 0.040456556f},
                      {1, -0.5f, 0.041666646f, -0.0013887311f, 2.4432544e-05f});
}

constexpr Float sine(Angle angle) {
    const Float square = angle.rest * angle.rest;
    const Float size =
        select({angle.quarters & 1}, cosine_near_zero(square), sine_near_zero(angle.rest, square));
    return times_sign(size, from_bits(angle.quarters << 30));
}

constexpr Float sin(Float x) { return times_sign(sine(angle_of(x)), x); }

constexpr Float cos(Float x) {
    const Angle angle = angle_of(x);
    return sine({angle.quarters + 1, angle.rest});
}

constexpr Float tan(Float x) {
    const auto [quarters, rest] = angle_of(x);
    const Float square = rest * rest, s = sine_near_zero(rest, square),
                c = cosine_near_zero(square);
    const Mask odd{quarters & 1};
    return times_sign(quotient(select(odd, -c, s), select(odd, s, c)), x);
}

// For x from 0 to 1.
constexpr Float atan_near_zero(Float x) {
    const Float square = x * x;
    const Float series =
        polynomial(square, {-0.3321307f, 0.18681405f, -0.094097726f, 0.024840169f},
                   {-0.33333153f, 0.19993769f, -0.14211024f, 0.10665893f, -0.075519934f,
                    0.043209426f, -0.01636652f, 0.0029203598f});
    return fma(series * square, x, x);
}

constexpr Float atan(Float x) {
    const Float size = abs(x);
    const Mask steep = size > 1;
    const Float angle = atan_near_zero(select(steep, quotient(1, capped(size, 0x1p60f)), size));
    return times_sign(select(steep, pi / 2 - angle, angle), x);
}

constexpr Float atan2(Float y, Float x) {
    const Float rise = abs(y), run = abs(x);
    const Mask steep = rise > run;
    const Float ratio = divide(select(steep, run, rise), select(steep, rise, run));
    const Float angle = atan_near_zero(select(rise == run, truth(rise > 0), ratio));
    const Float acute = select(steep, pi / 2 - angle, angle);
    return times_sign(select({sign_of(x)}, pi - acute, acute), y);
}

// asin(a) for an a up to 1/2, and beyond that acos(a)/2, which is asin(sqrt((1 - a)/2)).
constexpr Float reduced_asin(Float a) {
    const Mask large = a > 0.5f;
    const Float square = select(large, (1 - a) * 0.5f, a * a);
    const Float x = select(large, select(a > 1, not_a_number, root(square)), a);
    const Float series =
        polynomial(square, {0.16505776f, 0.09429865f},
                   {0.16666752f, 0.0749531f, 0.04546902f, 0.024185503f, 0.042157013f});
    return fma(series * square, x, x);
}

constexpr Float asin(Float x) {
    const Float a = abs(x), angle = reduced_asin(a);
    return times_sign(select(a > 0.5f, fnma(angle, 2, pi / 2), angle), x);
}

constexpr Float acos(Float x) {
    const Float a = abs(x), angle = times_sign(reduced_asin(a), x);
    return select(a > 0.5f, fma(angle, 2, select(x < 0, pi, 0)), pi / 2 - angle);
}

}  // namespace waferlab::vector
