#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

// The quotient is a float.
WAFERLAB_VECTOR(div_int32_tile, (Int a, Int b), divide(to_float(a), to_float(b)))

}  // namespace waferlab::vector::api
