#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR_OF(eq_int_tile, Int32, (T a, T b), truth<T>(a == b))
WAFERLAB_VECTOR_OF(ne_int_tile, Int32, (T a, T b), truth<T>(a != b))
WAFERLAB_VECTOR_OF(lt_int_tile, Int32, (T a, T b), truth<T>(a < b))
WAFERLAB_VECTOR_OF(le_int_tile, Int32, (T a, T b), truth<T>(a <= b))
WAFERLAB_VECTOR_OF(gt_int_tile, Int32, (T a, T b), truth<T>(a > b))
WAFERLAB_VECTOR_OF(ge_int_tile, Int32, (T a, T b), truth<T>(a >= b))

}  // namespace waferlab::vector::api
