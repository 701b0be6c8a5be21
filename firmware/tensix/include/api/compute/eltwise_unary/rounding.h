#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(ceil_tile, (Float x), ceil(x))
WAFERLAB_VECTOR(floor_tile, (Float x), floor(x))
WAFERLAB_VECTOR(trunc_tile, (Float x), trunc(x))
WAFERLAB_VECTOR(frac_tile, (Float x), x - trunc(x))

// To `decimals` places after the point, or before it if that is negative. Ties go to even.
template <auto...>
WAFERLAB_API void round_tile(uint32_t idst, int32_t decimals = 0) {
    if (decimals == 0) return in_place([](Float x) { return round(x); }, idst);
    float power = 1;
    for (int32_t place = 0; place < __builtin_abs(decimals) && place < 38; ++place) power *= 10;
    const uint32_t scale = __builtin_bit_cast(uint32_t, power);
    if (decimals > 0) {
        in_place([](Float x, Scalar<Float> scale) { return round_fraction(x, scale); }, idst,
                 scale);
    } else {
        const auto formula = [](Float x, Scalar<Float> unit) {
            return round(divide(x, unit)) * unit;
        };
        in_place(formula, idst, scale);
    }
}

WAFERLAB_EMPTY(rounding_op_tile_init)
WAFERLAB_LACKING(stochastic_round_tile)

}  // namespace waferlab::vector::api
