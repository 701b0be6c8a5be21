#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR_LACKING(snake_beta_tile)

}  // namespace waferlab::vector::api
