#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

// The second tile holds e^-x, which only silicon's approximation needs.
WAFERLAB_VECTOR(logsigmoid_tile, (Float x, Float), -softplus(-x))

}  // namespace waferlab::vector::api
