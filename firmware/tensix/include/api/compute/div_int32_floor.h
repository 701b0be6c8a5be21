#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(div_int32_floor_tile, (Int a, Int b), floored_division(a, b).whole)
WAFERLAB_VECTOR(div_int32_trunc_tile, (Int a, Int b), truncated_division(a, b).whole)

}  // namespace waferlab::vector::api
