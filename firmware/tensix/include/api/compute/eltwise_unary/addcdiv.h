#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR_OF(addcdiv_tile, Float32, (T a, T b, T c, Scalar<T> value),
                   fma(divide(b, c), value, a))

}  // namespace waferlab::vector::api
