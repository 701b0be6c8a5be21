#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(identity_tile, (Float x), x)
WAFERLAB_VECTOR(identity_tile_uint32, (Uint n), n)

}  // namespace waferlab::vector::api
