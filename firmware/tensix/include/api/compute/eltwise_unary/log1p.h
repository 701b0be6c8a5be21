#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(log1p_tile, (Float x), log1p(x))

}  // namespace waferlab::vector::api
