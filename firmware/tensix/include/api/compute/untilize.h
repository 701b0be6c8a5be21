// From tiles to rows, for a row of tiles whose length is known only as the kernel runs.
#pragma once

#include "api/compute/common.h"
#include "waferlab/compute/copying.h"

namespace waferlab::compute::api {

// Fills the next `tiles` pages in order, with 32 rows. It acquires Dst itself.
template <uint32_t block_ct_dim = 1, bool = DST_ACCUM_MODE>
WAFERLAB_API void untilize_block(uint32_t icb, uint32_t tiles, uint32_t ocb) {
    const uint32_t rows = core == Core::Pack ? buffers::next_packed_address(ocb) : 0;
    for (uint32_t column = 0; column < tiles; ++column) {
        acquire_dst();
        copy({icb, column}, 0);
        if constexpr (core == Core::Pack) {
            pack_rows(0, ocb, rows, column, tiles);
            if (column > 0) buffers::next_packed_address(ocb);
        }
        release_dst();
    }
}

WAFERLAB_EMPTY(untilize_init)
WAFERLAB_EMPTY(untilize_uninit)

// An older name.
WAFERLAB_EMPTY(untilize_init_short)

}  // namespace waferlab::compute::api
