#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(tanh_derivative_tile, (Float x), tanh_derivative(x))

}  // namespace waferlab::vector::api
