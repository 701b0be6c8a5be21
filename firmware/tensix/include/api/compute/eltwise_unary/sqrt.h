#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(sqrt_tile, (Float x), sqrt(x))

}  // namespace waferlab::vector::api
