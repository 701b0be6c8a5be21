#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(erf_tile, (Float x), erf(x))
WAFERLAB_VECTOR(erfc_tile, (Float x), erfc(x))

}  // namespace waferlab::vector::api
