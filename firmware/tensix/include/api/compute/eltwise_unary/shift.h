#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR_OF(left_shift_tile, Int32, (T n, Scalar<T> amount), shift_left<T>(n, amount))
WAFERLAB_VECTOR_OF(right_shift_tile, Int32, (T n, Scalar<T> amount), shift_right<T>(n, amount))

}  // namespace waferlab::vector::api
