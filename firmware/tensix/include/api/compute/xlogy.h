#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(xlogy_binary_tile, (Float x, Float y), select((x == 0) & (y == y), 0, x * log(y)))

}  // namespace waferlab::vector::api
