#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR_OF(mul_int_tile, Int32, (T a, T b), a * b)

// An older name.
WAFERLAB_VECTOR(mul_int32_tile, (Int a, Int b), a * b)

}  // namespace waferlab::vector::api
