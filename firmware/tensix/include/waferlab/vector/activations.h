// The error function, and the smooth activations of neural networks.
#pragma once

#include "waferlab/vector/hyperbolic.h"

namespace waferlab::vector {

// e^(-k x^2). The square's rounding would cost up to six bits.
constexpr Float gaussian(Float x, float k) {
    const Float a = at_most(abs(x), 16), scaled = a * -k, product = scaled * a;
    return is_precise(x) ? exp(product, fms(scaled, a, product)) : exp(product);
}

// e^(z^2) erfc(z), where z is |x| times `scale`.
constexpr Float scaled_erfc(Float x, float scale) {
    const Float t = quotient(2, fma(capped(abs(x), 16), scale, 2));
    return t * polynomial(t - 0.5f,
                          {0.51079667f, 0.6877939f, 0.55905527f, 0.12846188f, -0.16674179f},
                          {0.51079136f, 0.6871609f, 0.5589422f, 0.14574485f, -0.17199402f,
                           -0.10299538f, 0.09703008f, 0.046913873f, -0.066336736f, 0.009857983f});
}

constexpr Float erfc(Float x) {
    const Float tail = gaussian(x, 1) * scaled_erfc(x, 1);
    return select(x < 0, 2 - tail, tail);
}

constexpr Float erf(Float x) {
    const Float square = x * x;
    const Float series =
        polynomial(square, {1.1283474f, -0.3751364f, 0.10783341f, -0.018367318f},
                   {1.1283791f, -0.3761222f, 0.11278998f, -0.02666226f, 0.004824888f,
                    -0.00048209238f, -2.6668022e-05f});
    return select(square < 1, series * x,
                  times_sign(fnma(gaussian(x, 1), scaled_erfc(x, 1), 1), x));
}

inline constexpr float root_half = 0.707106781186548f;

// The chance that a normal variable is below x, given e^(-x^2/2).
constexpr Float normal_distribution(Float x, Float bell) {
    const Float tail = scaled_erfc(x, root_half) * 0.5f * bell;
    return select(x < 0, tail, 1 - tail);
}

// x times a gate that has reached zero long before -inf, whose product with it would be a NaN.
constexpr Float gated(Float x, Float gate) { return at_least(x, -0x1p100f) * gate; }

constexpr Float gelu(Float x) { return gated(x, normal_distribution(x, gaussian(x, 0.5f))); }

constexpr Float gelu_derivative(Float x) {
    const Float bell = gaussian(x, 0.5f);
    return fma(clamp(x, -16, 16) * 0.398942280401433f, bell, normal_distribution(x, bell));
}

constexpr Float sigmoid(Float x) {
    const Float small = exp(from_bits(bits(x) | sign_bit));
    return quotient(select(x < 0, small, 1), small + 1);
}

constexpr Float silu(Float x) { return gated(x, sigmoid(x)); }

// (1 + tanh(u))/2 is sigmoid(2u).
constexpr Float gelu_tanh(Float x) {
    constexpr double linear = 1.5957691216057308;  // 2 sqrt(2/pi)
    return gated(x, sigmoid(x * fma(x * x, linear * 0.044715, linear)));
}

// x tanh(softplus(x)), as a ratio of polynomials in e^x.
constexpr Float mish(Float x) {
    const Float power = exponential(x, -105, 20).value(), top = power * (power + 2);
    return gated(x, quotient(top, top + 2));
}

constexpr Float softsign(Float x) {
    const Float limited = clamp(x, -0x1p60f, 0x1p60f);
    return quotient(limited, abs(limited) + 1);
}

}  // namespace waferlab::vector
