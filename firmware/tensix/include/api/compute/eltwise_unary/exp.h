#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

enum class InputClamping : uint8_t { None, ClampToNegative };

// Silicon's approximate exp takes its scale from the init. Zero means that none was given.
static uint32_t approximate_exp_scale = 0;

// In older kernels the second argument is a flag, and the scale comes after it.
template <bool approx = false, auto scale = one_bits, auto third = one_bits, auto...>
WAFERLAB_API void exp_tile_init() {
    constexpr uint32_t given = std::is_same_v<decltype(scale), bool> ? uint32_t(third) : scale;
    if constexpr (approx) approximate_exp_scale = given == one_bits ? 0 : given;
}

// e^(scale x), where `scale` is a BF16.
template <bool approx = false, bool scale_en = false,
          InputClamping = InputClamping::ClampToNegative, int iterations = 8, bool = DST_ACCUM_MODE>
WAFERLAB_API void exp_tile(uint32_t idst, Faces faces = VectorMode::RC,
                           uint16_t scale = one_bits >> 16) {
    static_assert(iterations == 8, "exp_tile works only on whole faces, which are 8 iterations");
    if constexpr (approx || scale_en) {
        const uint32_t own = scale_en ? scale << 16 : one_bits;
        const uint32_t factor = approx && approximate_exp_scale ? approximate_exp_scale : own;
        const auto formula = [](Float x, Scalar<Float> factor) { return exp(x * factor); };
        run<approx>(idst, faces.mask, formula, idst, factor);
    } else {
        run(idst, faces.mask, [](Float x) { return exp(x); }, idst);
    }
}

WAFERLAB_ON_PACK_CORE(exp_packthread_tile)
WAFERLAB_ON_PACK_CORE(exp_packthread_tile_init)

}  // namespace waferlab::vector::api
