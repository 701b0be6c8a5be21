#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR_LACKING(clamped_silu_glu_tile)

}  // namespace waferlab::vector::api
