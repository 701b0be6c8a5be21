#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(clamp_tile, (Float x, Scalar<Float> low, Scalar<Float> high), clamp(x, low, high))
WAFERLAB_VECTOR(clamp_tile_int32, (Int n, Scalar<Int> low, Scalar<Int> high),
                min(max(n, low), high))

}  // namespace waferlab::vector::api
