#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(relu_tile, (Float x), at_least(x, 0))
WAFERLAB_VECTOR(relu_min_tile, (Float x, Scalar<Float> low), at_least(x, low))
WAFERLAB_VECTOR(relu_max_tile, (Float x, Scalar<Float> high), at_least(at_most(x, high), 0))
WAFERLAB_VECTOR(leaky_relu_tile, (Float x, Scalar<Float> slope), select(x < 0, x * slope, x))

WAFERLAB_VECTOR(relu_tile_int32, (Int n), max(n, 0))
WAFERLAB_VECTOR(relu_min_tile_int32, (Int n, Scalar<Int> low), max(n, low))
WAFERLAB_VECTOR(relu_min_tile_uint32, (Uint n, Scalar<Uint> low), max(n, low))
WAFERLAB_VECTOR(relu_min_tile_uint16, (Uint16 n, Scalar<Uint16> low), max(n, low))
WAFERLAB_VECTOR(relu_max_tile_int32, (Int n, Scalar<Int> high), max(min(n, high), 0))
WAFERLAB_VECTOR(relu_max_tile_uint32, (Uint n, Scalar<Uint> high), min(n, high))
WAFERLAB_VECTOR(relu_max_tile_uint16, (Uint16 n, Scalar<Uint16> high), min(n, high))
WAFERLAB_ON_PACK_CORE(relu_max_tile_pack)
WAFERLAB_ON_PACK_CORE(relu_max_tile_init_pack)

}  // namespace waferlab::vector::api
