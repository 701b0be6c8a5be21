#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

template <bool equal_nan = false>
WAFERLAB_API void isclose_binary_tile(uint32_t idst0, uint32_t idst1, uint32_t odst,
                                      uint32_t relative, uint32_t absolute) {
    const auto formula = [](Float a, Float b, Scalar<Float> relative, Scalar<Float> absolute) {
        const Mask close = is_close(a, b, relative, absolute);
        return truth(equal_nan ? close | ((a != a) & (b != b)) : close);
    };
    run(odst, all_faces, formula, idst0, idst1, relative, absolute);
}
WAFERLAB_EMPTY(isclose_binary_tile_init)

}  // namespace waferlab::vector::api
