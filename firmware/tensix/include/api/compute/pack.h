// From Dst to a buffer.
#pragma once

#include "api/compute/reg_api.h"
#include "waferlab/compute/packer.h"

namespace waferlab::compute::api {

// In order, each call fills the next page since the last push, and `page` is ignored.
template <bool out_of_order_output = false, bool = DST_ACCUM_MODE>
WAFERLAB_API void pack_tile(uint32_t idst, uint32_t ocb, uint32_t page = 0) {
    if constexpr (core == Core::Pack) {
        const uint32_t address =
            out_of_order_output ? page_address(ocb, page) : buffers::next_packed_address(ocb);
        pack(idst, ocb, address, buffers::tile_bytes(ocb));
    }
}

template <bool = DST_ACCUM_MODE>
WAFERLAB_API void pack_block(uint32_t idst, uint32_t ocb, uint32_t tiles) {
    for (uint32_t tile = 0; tile < tiles; ++tile) pack_tile(idst + tile, ocb);
}

// From now on, whether the packer adds each tile to what its page already holds.
WAFERLAB_API void pack_reconfig_l1_acc(uint32_t enable) { packs_accumulate = enable; }

struct ReluConfig {
    ReluType mode;

    WAFERLAB_API static constexpr ReluConfig none() { return {ReluType::NO_RELU}; }
    WAFERLAB_API static constexpr ReluConfig zero() { return {ReluType::ZERO_RELU}; }
    WAFERLAB_API static constexpr ReluConfig from_packed(uint32_t word) {
        return {ReluType(word & 3)};
    }
    WAFERLAB_API constexpr ReluType get_mode() const { return mode; }

    __attribute__((error("the packer's ReLU has no threshold. Use relu_min_tile")))
    static ReluConfig min_threshold(uint32_t);
    __attribute__((error("the packer's ReLU has no threshold. Use relu_max_tile")))
    static ReluConfig max_threshold(uint32_t);
};

WAFERLAB_API void pack_relu_config(ReluConfig config) {
    packs_with_relu = config.mode == ReluType::ZERO_RELU;
    require(packs_with_relu || config.mode == ReluType::NO_RELU, Fault::Assertion);
}

WAFERLAB_EMPTY(pack_init)
WAFERLAB_EMPTY(dummy_pack)

// Older names.
WAFERLAB_API void pack_tile_block(uint32_t idst, uint32_t ocb, uint32_t tiles) {
    pack_block(idst, ocb, tiles);
}
WAFERLAB_API void matmul_pack_tile(uint32_t idst, uint32_t ocb, uint32_t tiles) {
    pack_block(idst, ocb, tiles);
}

}  // namespace waferlab::compute::api
