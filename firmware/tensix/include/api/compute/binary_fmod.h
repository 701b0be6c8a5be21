#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(fmod_int32_tile, (Int a, Int b), truncated_division(a, b).remainder)
WAFERLAB_VECTOR_LACKING(fmod_binary_tile)

}  // namespace waferlab::vector::api
