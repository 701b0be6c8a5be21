#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(prelu_tile, (Float x, Scalar<Float> slope), select(x < 0, x * slope, x))

}  // namespace waferlab::vector::api
