#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(hardsigmoid_tile, (Float x), clamp(fma(x, 1.0f / 6, 0.5f), 0, 1))
WAFERLAB_VECTOR(softsign_tile, (Float x), softsign(x))
WAFERLAB_VECTOR(celu_tile, (Float x, Scalar<Float> alpha, Scalar<Float> inverse_alpha),
                select(x < 0, expm1(x * inverse_alpha) * alpha, x))
WAFERLAB_VECTOR(softshrink_tile, (Float x, Scalar<Float> lambda), x - clamp(x, -lambda, lambda))
WAFERLAB_VECTOR(hardshrink_tile, (Float x, Scalar<Float> lambda), select(abs(x) <= lambda, 0, x))
WAFERLAB_ON_PACK_CORE(hardsigmoid_tile_pack)
WAFERLAB_ON_PACK_CORE(hardsigmoid_tile_init_pack)

}  // namespace waferlab::vector::api
