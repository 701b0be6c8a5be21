#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR_OF(logical_not_tile, Float32, (T x), truth<T>(x == 0))

}  // namespace waferlab::vector::api
