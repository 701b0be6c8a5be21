// Integer division and shifts, conversions between formats, and random bits.
#pragma once

#include "waferlab/vector/arithmetic.h"

namespace waferlab::vector {

constexpr Int abs(Int n) { return select(n < 0, -n, n); }

// An amount above 31, or below 0, shifts every bit out.
template <typename T>
constexpr T shift_left(T n, T amount) {
    return select(Uint(amount) < 32, n << amount, 0);
}

template <typename T>
constexpr T shift_right_logical(T n, T amount) {
    return T(select(Uint(amount) < 32, Uint(n) >> Uint(amount), 0));
}

// Silicon copies bit 31 even of an unsigned word.
template <typename T>
constexpr T shift_right(T n, T amount) {
    return T(Int(n) >> Int(min(Uint(amount), 31)));
}

// The last bit is kept as a sticky bit, so that the half is rounded as the whole would be.
constexpr Float unsigned_to_float(Uint n) {
    return select(Int(n) < 0, to_float(Int(n >> 1 | (n & 1))) * 2, to_float(Int(n)));
}

// Towards zero, and limited to the range.
constexpr Uint to_unsigned(Float x) {
    return select(x >= 0x1p31f, Uint(to_int(x - 0x1p31f)) + sign_bit, Uint(to_int(floored(x, 0))));
}

struct Division {
    Uint whole, remainder;
};

// Floats give a quotient that is a little too small, and then one of what that leaves.
constexpr Division divide(Uint a, Uint b) {
    const Float inverse = rough_reciprocal(unsigned_to_float(b)) * (1 - 0x1p-20f);
    Division result{to_unsigned(unsigned_to_float(a) * inverse), a};
    result.remainder = a - result.whole * b;
    const Uint more(to_int(unsigned_to_float(result.remainder) * inverse));
    const Uint left = result.remainder - more * b;
    const Mask again = left >= b;
    return {result.whole + more - Uint(again), left - (Uint(again) & b)};
}

struct SignedDivision {
    Int whole, remainder;
};

// As in C.
constexpr SignedDivision truncated_division(Int a, Int b) {
    const Division sizes = divide(Uint(abs(a)), Uint(abs(b)));
    const Int whole(sizes.whole), remainder(sizes.remainder);
    return {select((a ^ b) < 0, -whole, whole), select(a < 0, -remainder, remainder)};
}

// As in Python.
constexpr SignedDivision floored_division(Int a, Int b) {
    const auto [whole, remainder] = truncated_division(a, b);
    const Int lower((remainder != 0) & ((a ^ b) < 0));
    return {whole + lower, remainder + (lower & b)};
}

// As on silicon, a float goes to the nearest 16-bit integer but towards zero for 32 bits.
template <typename To, typename From>
constexpr To convert(From x) {
    constexpr bool from_float = std::is_same_v<From, Float>;
    if constexpr (std::is_same_v<To, From>) return x;
    else if constexpr (std::is_same_v<To, Float>) {
        return std::is_same_v<From, Uint> ? unsigned_to_float(Uint(x)) : to_float(Int(x));
    } else if constexpr (std::is_same_v<To, Uint16>) {
        if constexpr (from_float) return To((to_int(capped(floored(x, 0), 65535) * 2) + 1) >> 1);
        else return To(min(max(x, 0), 65535));
    } else if constexpr (!from_float) return To(x);
    else if constexpr (std::is_same_v<To, Int>) return to_int(x);
    else return to_unsigned(x);
}

// In a wide tile nothing else would round it.
constexpr Float to_bfloat16(Float x) {
    const Uint word = bits(x);
    return unless_nan(x, from_bits((word + 0x7FFF + (word >> 16 & 1)) & 0xFFFF0000));
}

// The finaliser of MurmurHash3.
constexpr Uint scrambled(Uint n) {
    n = (n ^ n >> 16) * 0x85EBCA6B;
    n = (n ^ n >> 13) * 0xC2B2AE35;
    return n ^ n >> 16;
}

// Random bits for each element of the tile that is number `count` since the seed was set.
constexpr Uint random_bits(Uint seed, Uint count) {
    const Uint element(seed.program->add(Function::Index));
    return scrambled(scrambled(element + (count << 10)) + seed);
}

static uint32_t random_seed = 0, random_count = 0;

}  // namespace waferlab::vector
