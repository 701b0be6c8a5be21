// From tiles to rows, in blocks. The rows are `full_ct_dim` tiles long, and a block has
// `block_ct_dim` of those. `block_c_index` says which block it is.
#pragma once

#include "api/compute/common.h"
#include "waferlab/compute/copying.h"

namespace waferlab::compute::api {

template <uint32_t block_ct_dim = 8, uint32_t full_ct_dim = block_ct_dim, bool diagonal = false,
          bool narrow_row = false, uint32_t row_num_datums = TILE_C_DIM,
          uint32_t tile_dst_ct_offset = 0, bool dense = false>
WAFERLAB_API void pack_untilize_dest(uint32_t ocb, uint32_t block_rt_dim = 1,
                                     uint32_t block_c_index = 0, uint32_t tile_dst_rt_offset = 0) {
    static_assert(!diagonal && !dense && row_num_datums == TILE_C_DIM,
                  "pack_untilize_dest packs only whole tiles of 32 x 32");
    if constexpr (core == Core::Pack) {
        uint32_t tile = tile_dst_rt_offset + tile_dst_ct_offset;
        for (uint32_t row = 0; row < block_rt_dim; ++row) {
            const uint32_t rows = page_address(ocb, row * full_ct_dim);
            for (uint32_t column = 0; column < block_ct_dim; ++column) {
                pack_rows(tile++, ocb, rows, block_c_index * block_ct_dim + column, full_ct_dim);
            }
        }
    }
}

// Likewise from the front of a buffer. It acquires Dst itself.
template <uint32_t block_ct_dim = 8, uint32_t full_ct_dim = block_ct_dim, bool = DST_ACCUM_MODE>
WAFERLAB_API void pack_untilize_block(uint32_t icb, uint32_t block_rt_dim, uint32_t ocb,
                                      uint32_t block_c_index = 0) {
    for (uint32_t row = 0; row < block_rt_dim; ++row) {
        acquire_dst();
        for (uint32_t column = 0; column < block_ct_dim; ++column) {
            copy({icb, row * block_ct_dim + column}, column);
            if constexpr (core == Core::Pack) {
                pack_rows(column, ocb, page_address(ocb, row * full_ct_dim),
                          block_c_index * block_ct_dim + column, full_ct_dim);
            }
        }
        release_dst();
    }
}

// Older kernels give the height of a face and the number of faces here.
template <auto...>
WAFERLAB_API void pack_untilize_dest_init(uint32_t, uint32_t face_rows = FACE_R_DIM,
                                          uint32_t faces = TILE_NUM_FACES) {
    require(face_rows == FACE_R_DIM && faces == TILE_NUM_FACES, Fault::Assertion);
}

WAFERLAB_EMPTY(pack_untilize_init)
WAFERLAB_EMPTY(pack_untilize_init_skip_remap)
WAFERLAB_EMPTY(pack_untilize_uninit)

}  // namespace waferlab::compute::api
