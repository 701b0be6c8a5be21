#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(atan2_binary_tile, (Float y, Float x), atan2(y, x))

}  // namespace waferlab::vector::api
