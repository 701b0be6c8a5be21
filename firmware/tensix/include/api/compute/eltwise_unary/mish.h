#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR(mish_tile, (Float x), mish(x))

}  // namespace waferlab::vector::api
