#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR_OF(where_tile, Float32, (T condition, T a, T b), select(condition == 0, b, a))

}  // namespace waferlab::vector::api
