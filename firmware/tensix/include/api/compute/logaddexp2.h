#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(logaddexp2_binary_tile, (Float a, Float b), logaddexp2(a, b))

}  // namespace waferlab::vector::api
