#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

enum class RsqrtMode { Default, Fast };

WAFERLAB_VECTOR(rsqrt_tile, (Float x), rsqrt(x))

}  // namespace waferlab::vector::api
