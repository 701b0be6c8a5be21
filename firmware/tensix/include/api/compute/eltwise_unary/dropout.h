#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_API void dropout_kernel_init(uint32_t seed = 0) { random_seed = seed, random_count = 0; }

// `probability` is a fraction of 2^31.
template <auto...>
WAFERLAB_API void dropout_tile(uint32_t idst, uint32_t probability, uint32_t scale) {
    const auto formula = [](Float x, Scalar<Uint> probability, Scalar<Float> scale,
                            Scalar<Uint> seed, Scalar<Uint> count) {
        return select(random_bits(seed, count) >> 1 < probability, 0, x * scale);
    };
    in_place(formula, idst, probability, scale, random_seed, random_count++);
}

}  // namespace waferlab::vector::api
