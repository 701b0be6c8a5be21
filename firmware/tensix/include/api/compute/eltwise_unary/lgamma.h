#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR_LACKING(lgamma_stirling_tile)
WAFERLAB_VECTOR_LACKING(lgamma_stirling_float_tile)
WAFERLAB_VECTOR_LACKING(lgamma_adjusted_tile)

}  // namespace waferlab::vector::api
