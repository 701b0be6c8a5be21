#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

// value / x
template <RoundingMode rounding = RoundingMode::None, auto...>
WAFERLAB_API void rdiv_tile(uint32_t idst, uint32_t value, Faces faces = VectorMode::RC) {
    const auto formula = [](Float x, Scalar<Float> value) {
        const Float exact = divide(value, x);
        if (rounding == RoundingMode::None) return exact;
        return rounding == RoundingMode::Trunc ? trunc(exact) : floor(exact);
    };
    run(idst, faces.mask, formula, idst, value);
}
WAFERLAB_EMPTY(rdiv_tile_init)

}  // namespace waferlab::vector::api
