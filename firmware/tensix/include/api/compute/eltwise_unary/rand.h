#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_API void rand_tile_init(uint32_t seed = 0, uint32_t stream = 0) {
    random_seed = seed + stream * 0x9E3779B9, random_count = 0;
}

// Uniform, from `from` up to `from + scale`.
template <auto...>
WAFERLAB_API void rand_tile(uint32_t idst, uint32_t from, uint32_t scale) {
    const auto formula = [](Scalar<Float> from, Scalar<Float> scale, Scalar<Uint> seed,
                            Scalar<Uint> count) {
        return fma(to_float(Int(random_bits(seed, count) >> 8)) * 0x1p-24f, scale, from);
    };
    run(idst, all_faces, formula, from, scale, random_seed, random_count++);
}

}  // namespace waferlab::vector::api
