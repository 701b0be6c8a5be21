#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(bitwise_not_tile, (Int n), ~n)

}  // namespace waferlab::vector::api
