#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(logaddexp_binary_tile, (Float a, Float b), logaddexp(a, b))

}  // namespace waferlab::vector::api
