#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(elu_tile, (Float x, Scalar<Float> alpha), select(x < 0, expm1(x) * alpha, x))

}  // namespace waferlab::vector::api
