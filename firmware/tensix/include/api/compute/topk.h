#pragma once

#include "api/compute/compute_kernel_api.h"
#include "waferlab/vector/declarations.h"

namespace waferlab::vector::api {

WAFERLAB_LACKING(topk_tile_init)
WAFERLAB_LACKING(topk_local_sort)
WAFERLAB_LACKING(topk_merge)
WAFERLAB_LACKING(topk_rebuild)

}  // namespace waferlab::vector::api
