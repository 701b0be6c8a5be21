#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

template <auto...>
WAFERLAB_API void binary_max_tile(uint32_t idst0, uint32_t idst1, uint32_t odst,
                                  Faces faces = VectorMode::RC) {
    run(odst, faces.mask, [](Float a, Float b) { return max(a, b); }, idst0, idst1);
}
WAFERLAB_EMPTY(binary_max_tile_init)

template <auto...>
WAFERLAB_API void binary_min_tile(uint32_t idst0, uint32_t idst1, uint32_t odst,
                                  Faces faces = VectorMode::RC) {
    run(odst, faces.mask, [](Float a, Float b) { return min(a, b); }, idst0, idst1);
}
WAFERLAB_EMPTY(binary_min_tile_init)

WAFERLAB_VECTOR(binary_max_int32_tile, (Int a, Int b), max(a, b))
WAFERLAB_VECTOR(binary_min_int32_tile, (Int a, Int b), min(a, b))
WAFERLAB_VECTOR(binary_max_uint32_tile, (Uint a, Uint b), max(a, b))
WAFERLAB_VECTOR(binary_min_uint32_tile, (Uint a, Uint b), min(a, b))

}  // namespace waferlab::vector::api
