#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR_OF(add_int_tile, Int32, (T a, T b), a + b)

// Older names.
WAFERLAB_VECTOR(add_int32_tile, (Int a, Int b), a + b)
WAFERLAB_VECTOR(add_uint32_tile, (Uint a, Uint b), a + b)
WAFERLAB_VECTOR(add_uint16_tile, (Uint16 a, Uint16 b), a + b)

}  // namespace waferlab::vector::api
