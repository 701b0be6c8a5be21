#pragma once

#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR_LACKING(erfinv_tile)

}  // namespace waferlab::vector::api
