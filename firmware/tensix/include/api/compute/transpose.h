// From a buffer to Dst, transposed.
#pragma once

#include "api/compute/common.h"
#include "waferlab/compute/copying.h"

namespace waferlab::compute::api {

template <bool = DST_ACCUM_MODE>
WAFERLAB_API void transpose_tile(uint32_t icb, uint32_t itile, uint32_t idst) {
    copy({icb, itile}, idst, true);
}

template <bool = DST_ACCUM_MODE>
WAFERLAB_API void transpose_block(uint32_t icb, uint32_t itile, uint32_t idst, uint32_t tiles) {
    for (uint32_t n = 0; n < tiles; ++n) transpose_tile(icb, itile + n, idst + n);
}

WAFERLAB_EMPTY(transpose_init)

// Older names.
template <bool = DST_ACCUM_MODE>
WAFERLAB_API void transpose_wh_tile(uint32_t icb, uint32_t itile, uint32_t idst) {
    transpose_tile(icb, itile, idst);
}

WAFERLAB_EMPTY(transpose_wh_init)
WAFERLAB_EMPTY(transpose_wh_init_short)

}  // namespace waferlab::compute::api
