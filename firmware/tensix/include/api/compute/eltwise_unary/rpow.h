#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

// base^x
template <auto...>
WAFERLAB_API void rpow_tile(uint32_t idst, uint32_t base, Faces faces = VectorMode::RC) {
    run(idst, faces.mask, [](Float x, Scalar<Float> base) { return pow(base, x); }, idst, base);
}
WAFERLAB_EMPTY(rpow_tile_init)

}  // namespace waferlab::vector::api
