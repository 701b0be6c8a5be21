#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(remainder_tile_uint32, (Uint n, Scalar<Uint> m), divide(n, m).remainder)
WAFERLAB_VECTOR_LACKING(remainder_tile)

}  // namespace waferlab::vector::api
