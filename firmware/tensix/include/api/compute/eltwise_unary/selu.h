#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(selu_tile, (Float x, Scalar<Float> scale, Scalar<Float> alpha),
                select(x < 0, expm1(x) * alpha, x) * scale)
WAFERLAB_ON_PACK_CORE(selu_tile_pack)
WAFERLAB_ON_PACK_CORE(selu_tile_init_pack)

}  // namespace waferlab::vector::api
