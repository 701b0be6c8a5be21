#pragma once

#include "api/compute/tile_move_copy.h"

namespace waferlab::compute::api {

template <bool = DST_ACCUM_MODE>
WAFERLAB_API void unary_op_init_common(uint32_t icb, uint32_t = 0) {
    copy_init(icb);
}

template <bool = DST_ACCUM_MODE>
WAFERLAB_API void init_sfpu(uint32_t icb, uint32_t = 0) {
    copy_init(icb);
}

}  // namespace waferlab::compute::api
