#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(add_binary_tile, (Float a, Float b), a + b)
WAFERLAB_VECTOR(sub_binary_tile, (Float a, Float b), a - b)
WAFERLAB_VECTOR(rsub_binary_tile, (Float a, Float b), b - a)
WAFERLAB_VECTOR(mul_binary_tile, (Float a, Float b), a * b)
WAFERLAB_VECTOR(div_binary_tile, (Float a, Float b), divide(a, b))
WAFERLAB_VECTOR(power_binary_tile, (Float a, Float b), pow(a, b))

WAFERLAB_VECTOR(eq_binary_tile, (Float a, Float b), truth(a == b))
WAFERLAB_VECTOR(ne_binary_tile, (Float a, Float b), truth(a != b))
WAFERLAB_VECTOR(lt_binary_tile, (Float a, Float b), truth(a < b))
WAFERLAB_VECTOR(le_binary_tile, (Float a, Float b), truth(a <= b))
WAFERLAB_VECTOR(gt_binary_tile, (Float a, Float b), truth(a > b))
WAFERLAB_VECTOR(ge_binary_tile, (Float a, Float b), truth(a >= b))

}  // namespace waferlab::vector::api
