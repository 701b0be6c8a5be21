#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR_OF(addcmul_tile, Float32, (T a, T b, T c, Scalar<T> value), a + b * value * c)

}  // namespace waferlab::vector::api
