#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(add_unary_tile, (Float x, Scalar<Float> y), x + y)
WAFERLAB_VECTOR(sub_unary_tile, (Float x, Scalar<Float> y), x - y)
WAFERLAB_VECTOR(mul_unary_tile, (Float x, Scalar<Float> y), x * y)
WAFERLAB_VECTOR(rsub_unary_tile, (Float x, Scalar<Float> y), y - x)
// As on silicon, the caller gives the reciprocal of the divisor.
WAFERLAB_VECTOR(div_unary_tile, (Float x, Scalar<Float> inverse), x * inverse)
WAFERLAB_VECTOR(add_unary_tile_int32, (Int n, Scalar<Int> m), n + m)
WAFERLAB_VECTOR(sub_unary_tile_int32, (Int n, Scalar<Int> m), n - m)
WAFERLAB_EMPTY(binop_with_scalar_tile_init)

}  // namespace waferlab::vector::api
