#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(cbrt_tile, (Float x), cbrt(x))

}  // namespace waferlab::vector::api
