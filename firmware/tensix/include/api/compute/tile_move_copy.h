// From a buffer to Dst, unchanged.
#pragma once

#include "api/compute/common.h"
#include "waferlab/compute/copying.h"

namespace waferlab::compute::api {

// The unpacker cannot swap faces without transposing them too, or the other way round.
template <bool = DST_ACCUM_MODE>
WAFERLAB_API void copy_init(uint32_t, uint32_t transpose = 0, uint32_t within_faces = 0, Line = 0) {
    require(!transpose == !within_faces, Fault::Assertion);
    copies_transposed = transpose;
}

template <bool = DST_ACCUM_MODE>
WAFERLAB_API void copy_tile(uint32_t icb, uint32_t itile, uint32_t idst) {
    copy({icb, itile}, idst, copies_transposed);
}

template <bool = DST_ACCUM_MODE>
WAFERLAB_API void copy_block(uint32_t icb, uint32_t itile, uint32_t idst, uint32_t tiles) {
    for (uint32_t tile = 0; tile < tiles; ++tile) copy_tile(icb, itile + tile, idst + tile);
}

WAFERLAB_EMPTY(dummy_unpack)

// Older names.
template <bool = DST_ACCUM_MODE>
WAFERLAB_API void copy_tile_init(uint32_t icb = 0) {
    copy_init(icb);
}

template <bool = DST_ACCUM_MODE>
WAFERLAB_API void copy_tile_to_dst_init_short(uint32_t icb = 0, uint32_t transpose = 0,
                                              uint32_t within_faces = 0) {
    copy_init(icb, transpose, within_faces);
}

template <bool = DST_ACCUM_MODE>
WAFERLAB_API void copy_tile_to_dst_init_short_with_dt(uint32_t, uint32_t icb,
                                                      uint32_t transpose = 0) {
    copy_init(icb, transpose);
}

template <bool = DST_ACCUM_MODE>
WAFERLAB_API void copy_block_matmul_partials(uint32_t icb, uint32_t itile, uint32_t idst,
                                             uint32_t tiles) {
    copy_block(icb, itile, idst, tiles);
}

}  // namespace waferlab::compute::api
