#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR_LACKING(nextafter_binary_tile)
WAFERLAB_VECTOR_LACKING(nextafter_bf16_binary_tile)

}  // namespace waferlab::vector::api
