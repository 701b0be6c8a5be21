// The hyperbolic functions and their inverses.
#pragma once

#include "waferlab/vector/exponential.h"

namespace waferlab::vector {

// e^|x|/2 and e^-|x|/2. The first is finite a little further than e^|x| is.
constexpr Pair half_exponentials(Float x) {
    Exponential power = exponential(abs(x));
    power.whole = power.whole - 1;
    const Float large = power.value();
    return {large, quotient(0.25f, capped(large, 0x1p60f))};
}

constexpr Float cosh(Float x) {
    const auto [large, small] = half_exponentials(x);
    return unless_nan(x, large + small);
}

constexpr Float sinh(Float x) {
    const auto [large, small] = half_exponentials(x);
    const Float square = x * x;
    const Float series = polynomial(square, {0.16658214f, 0.008610613f},
                                    {0.16666716f, 0.008330274f, 0.00020372833f});
    return select(abs(x) >= 1, times_sign(large - small, x), fma(series * square, x, x));
}

constexpr Float tanh(Float x) {
    const Float grown = expm1(at_most(abs(x), 10) * 2);
    return times_sign(quotient(grown, grown + 2), x);
}

// x - tanh(x), in which all cancels near zero.
constexpr Float tanhshrink(Float x) {
    const Float square = x * x;
    const Float series =
        polynomial(square, {0.33329928f, -0.1322303f, 0.04807307f, -0.010760505f},
                   {0.33333334f, -0.13333412f, 0.05397829f, -0.021913685f, 0.008927599f,
                    -0.0035318704f, 0.0011530815f, -0.00020680626f});
    return select(square < 1, series * square * x, x - tanh(x));
}

constexpr Float tanh_derivative(Float x) {
    const Float small = exp(abs(x) * -2), sum = small + 1;
    return quotient(small * 4, sum * sum);
}

// ln(1 + excess), where 1 + excess is close to 2a once a is so large that its square may overflow.
constexpr Float log_of_sum(Float a, Float excess) {
    const Mask huge = a > 0x1p26f;
    const Float result = log1p_within(select(huge, a, excess)) + select(huge, ln2, 0);
    return select(a < infinity, result, a);
}

constexpr Float asinh(Float x) {
    const Float a = abs(x), square = a * a;
    return times_sign(log_of_sum(a, a + quotient(square, root(square + 1) + 1)), x);
}

constexpr Float acosh(Float x) {
    const Float above = x - 1;
    return select(x < 1, not_a_number, log_of_sum(x, above + root(above * (x + 1))));
}

constexpr Float atanh(Float x) {
    const Float a = abs(x), result = log1p_within(quotient(a * 2, 1 - a)) * 0.5f;
    return times_sign(select(a < 1, result, select(a == 1, infinity, not_a_number)), x);
}

}  // namespace waferlab::vector
