#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR_OF(binary_left_shift_tile, Int32, (T a, T b), shift_left(a, b))
WAFERLAB_VECTOR_OF(binary_right_shift_tile, Int32, (T a, T b), shift_right(a, b))
WAFERLAB_VECTOR_OF(binary_logical_right_shift_tile, Int32, (T a, T b), shift_right_logical(a, b))
WAFERLAB_EMPTY(binary_shift_tile_init)

}  // namespace waferlab::vector::api
