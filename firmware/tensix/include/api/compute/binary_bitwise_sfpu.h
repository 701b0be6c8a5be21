#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR_OF(bitwise_and_binary_tile, Int32, (T a, T b), a & b)
WAFERLAB_VECTOR_OF(bitwise_or_binary_tile, Int32, (T a, T b), a | b)
WAFERLAB_VECTOR_OF(bitwise_xor_binary_tile, Int32, (T a, T b), a ^ b)
WAFERLAB_EMPTY(binary_bitwise_tile_init)

}  // namespace waferlab::vector::api
