#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR_OF(lerp_tile, Float32, (T from, T to, T weight), fma(to - from, weight, from))

}  // namespace waferlab::vector::api
