#pragma once

#include "api/compute/eltwise_unary/binop_with_scalar.h"
#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(rsub_tile, (Float x, Scalar<Float> y), y - x)
WAFERLAB_VECTOR(rsub_unary_int32_tile, (Int n, Scalar<Int> m), m - n)

}  // namespace waferlab::vector::api
