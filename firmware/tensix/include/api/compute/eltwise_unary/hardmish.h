#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(hardmish_tile, (Float x), gated(x, clamp(fma(x, 0.5f, 1), 0, 1)))

}  // namespace waferlab::vector::api
