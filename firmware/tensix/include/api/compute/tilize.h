// From rows to tiles.
#pragma once

#include "api/compute/common.h"
#include "waferlab/compute/copying.h"

namespace waferlab::compute::api {

// Makes `block` tiles from 32 rows that are that many tiles long. It acquires Dst itself.
template <bool = DST_ACCUM_MODE>
WAFERLAB_API void tilize_block(uint32_t icb, uint32_t block, uint32_t ocb, uint32_t input_tile = 0,
                               uint32_t output_tile = 0) {
    if (block == 0) return;
    const uint32_t stride = core == Core::Unpack ? row_stride(icb, block) : 0;
    const uint32_t first = input_tile / block * block * tile_side + input_tile % block;
    for (uint32_t column = 0; column < block; ++column) {
        acquire_dst();
        copy({icb, 0, (first + column) * row_bytes(icb), stride}, 0);
        pack_tile<true>(0, ocb, output_tile + column);
        release_dst();
    }
}

// The unpacker is as fast with a stride as without, so there is no faster way.
template <bool = DST_ACCUM_MODE>
WAFERLAB_API void fast_tilize_block(uint32_t icb, uint32_t block, uint32_t ocb,
                                    uint32_t input_tile = 0, uint32_t output_tile = 0) {
    tilize_block(icb, block, ocb, input_tile, output_tile);
}

WAFERLAB_EMPTY(tilize_init)
WAFERLAB_EMPTY(tilize_init_short_with_dt)
WAFERLAB_EMPTY(tilize_uninit)
WAFERLAB_EMPTY(fast_tilize_init)
WAFERLAB_EMPTY(fast_tilize_init_skip_remap)
WAFERLAB_EMPTY(fast_tilize_init_with_dt)
WAFERLAB_EMPTY(fast_tilize_init_with_dt_skip_remap)
WAFERLAB_EMPTY(fast_tilize_uninit)

WAFERLAB_LACKING(tilizeA_B_reduce_init)
WAFERLAB_LACKING(unpack_tilizeA_B_block)
WAFERLAB_LACKING(unpack_tilizeA_B_uninit)

// Older names.
WAFERLAB_EMPTY(tilize_init_short)
WAFERLAB_EMPTY(tilize_uninit_with_dt)

}  // namespace waferlab::compute::api
