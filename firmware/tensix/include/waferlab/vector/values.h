// The types in which the vector functions are written. Each operator is one instruction, and a
// value stands for one element of a tile.
#pragma once

#include "waferlab/vector/program.h"

namespace waferlab::vector {

// All ones where something holds, and zero elsewhere.
struct Mask : Value {
    friend constexpr Mask operator&(Mask a, Mask b) { return {emit(Function::And, a, b)}; }
    friend constexpr Mask operator|(Mask a, Mask b) { return {emit(Function::Or, a, b)}; }
    friend constexpr Mask operator!(Mask a) { return {emit(Function::Xor, a, constant(~0u))}; }
};

// A register always has 32 bits. `width` is the bits that an element has in its tile.
template <bool is_signed, uint32_t width>
struct Integer : Value {
    using Self = Integer;

    constexpr Integer(uint32_t bits) : Value(constant(bits)) {}
    constexpr explicit Integer(Value value) : Value(value) {}

    friend constexpr Self operator+(Self a, Self b) { return Self(emit(Function::Add, a, b)); }
    friend constexpr Self operator-(Self a, Self b) { return Self(emit(Function::Subtract, a, b)); }
    friend constexpr Self operator*(Self a, Self b) { return Self(emit(Function::Multiply, a, b)); }
    friend constexpr Self operator&(Self a, Self b) { return Self(emit(Function::And, a, b)); }
    friend constexpr Self operator|(Self a, Self b) { return Self(emit(Function::Or, a, b)); }
    friend constexpr Self operator^(Self a, Self b) { return Self(emit(Function::Xor, a, b)); }
    friend constexpr Self operator-(Self a) { return 0 - a; }
    friend constexpr Self operator~(Self a) { return a ^ ~0u; }
    // Shifts are modulo 32.
    friend constexpr Self operator<<(Self a, Self b) {
        return Self(emit(Function::ShiftLeft, a, b));
    }
    friend constexpr Self operator>>(Self a, Self b) {
        return Self(emit(is_signed ? Function::ShiftSigned : Function::ShiftRight, a, b));
    }

    friend constexpr Mask operator==(Self a, Self b) { return {emit(Function::Equal, a, b)}; }
    friend constexpr Mask operator!=(Self a, Self b) { return !(a == b); }
    friend constexpr Mask operator<(Self a, Self b) {
        return {emit(is_signed ? Function::Less : Function::LessUnsigned, a, b)};
    }
    friend constexpr Mask operator>(Self a, Self b) { return b < a; }
    friend constexpr Mask operator<=(Self a, Self b) { return !(b < a); }
    friend constexpr Mask operator>=(Self a, Self b) { return !(a < b); }

    friend constexpr Self select(Mask where, Self a, Self b) {
        return Self(emit(Function::Select, where, a, b));
    }
    friend constexpr Self min(Self a, Self b) { return select(a < b, a, b); }
    friend constexpr Self max(Self a, Self b) { return select(a < b, b, a); }
};

using Int = Integer<true, 32>;
using Uint = Integer<false, 32>;
using Uint16 = Integer<false, 16>;

struct Float : Value {
    constexpr Float(float number) : Value(constant(std::bit_cast<uint32_t>(number))) {}
    constexpr explicit Float(Value bits) : Value(bits) {}
};

// A parameter that is the same for every element, where any other parameter is a tile.
template <typename T>
struct Scalar : T {
    constexpr explicit Scalar(Value value) : T(value) {}
};

template <DataFormat format>
using Element = std::conditional_t<
    format == DataFormat::Int32, Int,
    std::conditional_t<format == DataFormat::UInt32, Uint,
                       std::conditional_t<format == DataFormat::UInt16, Uint16, Float>>>;

inline constexpr float infinity = __builtin_inff(), not_a_number = __builtin_nanf("");
inline constexpr uint32_t sign_bit = 0x80000000, fraction_bits = 23, one_bits = 0x3F800000;

constexpr Uint bits(Float x) { return Uint(x); }
constexpr Float from_bits(Value word) { return Float(word); }
constexpr Float to_float(Int n) { return Float(emit(Function::ToFloat, n)); }
constexpr Int to_int(Float x) { return Int(emit(Function::ToInteger, x)); }

// a b + c, a b - c and c - a b, each rounded once.
constexpr Float fma(Float a, Float b, Float c) { return Float(emit(Function::Fma, a, b, c)); }
constexpr Float fms(Float a, Float b, Float c) {
    return Float(emit(Function::Fma, a, b, c, define_field::negate_c(1)));
}
constexpr Float fnma(Float a, Float b, Float c) {
    return Float(emit(Function::Fma, a, b, c, define_field::negate_product(1)));
}

constexpr Float operator+(Float a, Float b) { return fma(a, 1, b); }
constexpr Float operator-(Float a, Float b) { return fms(a, 1, b); }
constexpr Float operator*(Float a, Float b) { return fms(a, b, 0); }
constexpr Float operator-(Float a) { return from_bits(bits(a) ^ sign_bit); }

constexpr Mask operator==(Float a, Float b) { return {emit(Function::FloatEqual, a, b)}; }
constexpr Mask operator!=(Float a, Float b) { return !(a == b); }
constexpr Mask operator<(Float a, Float b) { return {emit(Function::FloatLess, a, b)}; }
constexpr Mask operator<=(Float a, Float b) { return {emit(Function::FloatAtMost, a, b)}; }
constexpr Mask operator>(Float a, Float b) { return b < a; }
constexpr Mask operator>=(Float a, Float b) { return b <= a; }

constexpr Float select(Mask where, Float a, Float b) {
    return Float(emit(Function::Select, where, a, b));
}

// One where the mask holds, and zero elsewhere.
template <typename T = Float>
constexpr T truth(Mask where) {
    return T(Uint(where) & (std::is_same_v<T, Float> ? one_bits : 1));
}

constexpr Float abs(Float x) { return from_bits(bits(x) & ~sign_bit); }
constexpr Uint sign_of(Float x) { return bits(x) & sign_bit; }
constexpr Float times_sign(Float x, Float of) { return from_bits(bits(x) ^ sign_of(of)); }

// These two may replace a NaN by the limit.
constexpr Float floored(Float x, Float low) { return Float(emit(Function::FloatMax, x, low)); }
constexpr Float capped(Float x, Float high) { return Float(emit(Function::FloatMin, x, high)); }

// These keep a NaN in x.
constexpr Float at_least(Float x, Float low) { return select(x < low, low, x); }
constexpr Float at_most(Float x, Float high) { return select(x > high, high, x); }
constexpr Float clamp(Float x, Float low, Float high) { return at_most(at_least(x, low), high); }
constexpr Float unless_nan(Float x, Float result) { return select(x == x, result, x); }

// And these keep one in either.
constexpr Float max(Float a, Float b) { return unless_nan(b, at_least(a, b)); }
constexpr Float min(Float a, Float b) { return unless_nan(b, at_most(a, b)); }

constexpr bool is_precise(Value any) { return any.program->precise; }

// Coefficients start with the constant term. Ours were fitted for the least relative error.
using Coefficients = std::initializer_list<float>;

constexpr Float polynomial(Float x, Coefficients coefficients) {
    const float* next = coefficients.end();
    Float sum = *--next;
    while (next != coefficients.begin()) sum = fma(sum, x, *--next);
    return sum;
}

constexpr Float polynomial(Float x, Coefficients coarse, Coefficients precise) {
    return polynomial(x, is_precise(x) ? precise : coarse);
}

}  // namespace waferlab::vector
