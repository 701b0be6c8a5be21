#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR_OF(sub_int_tile, Int32, (T a, T b), a - b)
WAFERLAB_VECTOR_OF(rsub_int_tile, Int32, (T a, T b), b - a)

// An older name.
WAFERLAB_VECTOR(sub_int32_tile, (Int a, Int b), a - b)

}  // namespace waferlab::vector::api
