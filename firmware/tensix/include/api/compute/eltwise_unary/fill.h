#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(fill_tile_bitcast, (Scalar<Float> x), Float(x))
WAFERLAB_VECTOR_OF(fill_tile_int, Int32, (Scalar<T> n), T(n))

template <auto... modes>
WAFERLAB_API void fill_tile(uint32_t idst, float value) {
    fill_tile_bitcast<modes...>(idst, __builtin_bit_cast(uint32_t, value));
}
WAFERLAB_EMPTY(fill_tile_init)

}  // namespace waferlab::vector::api
