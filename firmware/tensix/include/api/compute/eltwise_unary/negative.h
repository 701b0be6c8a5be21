#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(negative_tile, (Float x), -x)
WAFERLAB_VECTOR(negative_tile_int32, (Int n), -n)

}  // namespace waferlab::vector::api
