#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

// Clears the elements whose mask is zero.
template <auto...>
WAFERLAB_API void mask_tile(uint32_t idst, uint32_t mask,
                            DataFormat format = DataFormat::Float16_b) {
    if (format == DataFormat::Int32) {
        in_place([](Int n, Int mask) { return select(mask == 0, 0, n); }, idst, mask);
    } else {
        in_place([](Float x, Float mask) { return select(mask == 0, 0, x); }, idst, mask);
    }
}
WAFERLAB_EMPTY(mask_tile_init)

WAFERLAB_VECTOR(mask_posinf_tile, (Float x, Float mask), select(mask == 0, infinity, x))

}  // namespace waferlab::vector::api
