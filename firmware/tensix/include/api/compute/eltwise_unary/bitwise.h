#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR_OF(bitwise_and_tile, Int32, (T n, Scalar<T> m), n & m)
WAFERLAB_VECTOR_OF(bitwise_or_tile, Int32, (T n, Scalar<T> m), n | m)
WAFERLAB_VECTOR_OF(bitwise_xor_tile, Int32, (T n, Scalar<T> m), n ^ m)

}  // namespace waferlab::vector::api
