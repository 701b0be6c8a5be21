#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(remainder_int32_tile, (Int a, Int b), floored_division(a, b).remainder)
WAFERLAB_VECTOR(remainder_uint32_tile, (Uint a, Uint b), divide(a, b).remainder)
WAFERLAB_VECTOR_LACKING(remainder_binary_tile)

}  // namespace waferlab::vector::api
