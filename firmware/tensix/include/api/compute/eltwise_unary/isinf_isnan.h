#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(isinf_tile, (Float x), truth(abs(x) == infinity))
WAFERLAB_VECTOR(isposinf_tile, (Float x), truth(x == infinity))
WAFERLAB_VECTOR(isneginf_tile, (Float x), truth(x == -infinity))
WAFERLAB_VECTOR(isnan_tile, (Float x), truth(x != x))
WAFERLAB_VECTOR(isfinite_tile, (Float x), truth(abs(x) < infinity))

}  // namespace waferlab::vector::api
