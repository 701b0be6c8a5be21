#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(tanhshrink_tile, (Float x), tanhshrink(x))

}  // namespace waferlab::vector::api
