#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(hardtanh_tile, (Float x, Scalar<Float> low, Scalar<Float> high),
                clamp(x, low, high))
WAFERLAB_ON_PACK_CORE(hardtanh_tile_pack)
WAFERLAB_ON_PACK_CORE(hardtanh_tile_init_pack)

}  // namespace waferlab::vector::api
