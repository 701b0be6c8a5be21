#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR_OF(mac_tile, Float32, (T a, T b, T c), fma(a, b, c))

}  // namespace waferlab::vector::api
