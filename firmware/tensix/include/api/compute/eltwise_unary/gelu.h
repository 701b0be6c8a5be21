#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(gelu_tile, (Float x), gelu(x))
WAFERLAB_VECTOR(gelu_tanh_tile, (Float x), gelu_tanh(x))
WAFERLAB_VECTOR(gelu_derivative_tile, (Float x), gelu_derivative(x))
WAFERLAB_ON_PACK_CORE(gelu_tile_pack)
WAFERLAB_ON_PACK_CORE(gelu_tile_init_pack)
WAFERLAB_ON_PACK_CORE(gelu_tanh_tile_pack)
WAFERLAB_ON_PACK_CORE(gelu_tanh_tile_init_pack)

}  // namespace waferlab::vector::api
