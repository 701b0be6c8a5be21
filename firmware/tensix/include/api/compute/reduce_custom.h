#pragma once

#include "api/compute/common.h"
#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_VECTOR_LACKING(reduce_block_max_row)

}  // namespace waferlab::vector::api
