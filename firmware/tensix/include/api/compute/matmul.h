// Products of tiles, which are added to Dst. The left operand goes to SrcB, and the right to SrcA.
#pragma once

#include "api/compute/common.h"
#include "waferlab/compute/matrix_unit.h"

namespace waferlab::compute {

static bool matmul_transposes = false;  // each tile of its right operand, as the last init said

// One side of a block: `count` tiles of a buffer, and the steps between them there and in Dst.
struct BlockSide {
    Src src;
    uint32_t id, first, count, page_step, dst_step;
};

// Each tile of `kept` stays in its bank while all those of `streamed` pass.
WAFERLAB_API void unpack_block(BlockSide kept, BlockSide streamed) {
    const uint32_t last_page = streamed.first + (streamed.count - 1) * streamed.page_step;
    const uint32_t last = source_address({streamed.id, last_page});
    const uint32_t step = streamed.page_step * buffers::page_bytes(streamed.id);
    const uint32_t first = last - (streamed.count - 1) * step;
    const uint32_t low = unpack_command(streamed.src, layout(streamed.id));
    require_floats(streamed.id);
    for (uint32_t outer = 0; outer < kept.count; ++outer) {
        unpack_floats(kept.src, {kept.id, kept.first + outer * kept.page_step});
        for (uint32_t inner = 0; inner < streamed.count; ++inner) {
            instruction::issue(low, first + inner * step);
        }
    }
}

WAFERLAB_API void multiply_block(BlockSide kept, BlockSide streamed, uint32_t tile) {
    checked(tile + kept.count * streamed.count - 1);
    const MathFields fields{.transpose = matmul_transposes, .accumulate = true};
    const uint32_t keep = math_field::keep(kept.src);
    for (uint32_t outer = 0; outer < kept.count; ++outer) {
        uint32_t low = math_command(Op::Matmul, tile + outer * kept.dst_step, fields);
        for (uint32_t inner = 1; inner < streamed.count; ++inner) {
            instruction::issue(low | keep, 0);
            low += math_field::tile(streamed.dst_step);
        }
        instruction::issue(low, 0);
    }
}

WAFERLAB_API void block_product(BlockSide kept, BlockSide streamed, uint32_t tile) {
    if constexpr (core == Core::Unpack) unpack_block(kept, streamed);
    if constexpr (core == Core::Math) multiply_block(kept, streamed, tile);
}

}  // namespace waferlab::compute

namespace waferlab::compute::api {

WAFERLAB_API void matmul_init(uint32_t, uint32_t, uint32_t transpose = 0, Line = 0) {
    matmul_transposes = transpose;
}

WAFERLAB_API void matmul_block_init(uint32_t, uint32_t, uint32_t transpose = 0, uint32_t = 1,
                                    uint32_t = 1, uint32_t = 1, Line = 0) {
    matmul_transposes = transpose;
}

WAFERLAB_EMPTY(mm_uninit)

// Here and below it is the init that transposes, as on silicon, and not the call's argument.
WAFERLAB_API void matmul_tiles(uint32_t in0_cb, uint32_t in1_cb, uint32_t in0_tile,
                               uint32_t in1_tile, uint32_t idst, uint32_t /* transpose */ = 0) {
    unpack_floats(Src::B, {in0_cb, in0_tile});
    unpack_floats(Src::A, {in1_cb, in1_tile});
    math(Op::Matmul, idst, {.transpose = matmul_transposes, .accumulate = true});
}

// A column of `rt_dim` tiles, `kt_dim` pages apart, times a row of `ct_dim` tiles.
WAFERLAB_API void matmul_block(uint32_t in0_cb, uint32_t in1_cb, uint32_t in0_tile,
                               uint32_t in1_tile, uint32_t idst, uint32_t /* transpose */,
                               uint32_t ct_dim, uint32_t rt_dim, uint32_t kt_dim, Line = 0) {
    const BlockSide column{Src::B, in0_cb, in0_tile, rt_dim, kt_dim, ct_dim};
    const BlockSide row{Src::A, in1_cb, in1_tile, ct_dim, 1, 1};
    if (ct_dim == 0 || rt_dim == 0) return;
    if (ct_dim >= rt_dim) block_product(column, row, idst);
    else block_product(row, column, idst);
}

// Older names. They differ in how many buffers come before `transpose`.
WAFERLAB_API void mm_init(uint32_t = 0, uint32_t = 0, uint32_t = 0, uint32_t transpose = 0) {
    matmul_transposes = transpose;
}
WAFERLAB_API void mm_init_short(uint32_t = 0, uint32_t = 0, uint32_t transpose = 0) {
    matmul_transposes = transpose;
}
WAFERLAB_API void mm_init_short_with_dt(uint32_t, uint32_t, uint32_t, uint32_t transpose = 0) {
    matmul_transposes = transpose;
}
WAFERLAB_API void mm_block_init(uint32_t, uint32_t, uint32_t, uint32_t transpose = 0, auto...) {
    matmul_transposes = transpose;
}
WAFERLAB_API void mm_block_init_short(uint32_t, uint32_t, uint32_t transpose = 0, auto...) {
    matmul_transposes = transpose;
}
WAFERLAB_API void mm_block_init_short_with_dt(uint32_t, uint32_t, uint32_t, uint32_t transpose = 0,
                                              auto...) {
    matmul_transposes = transpose;
}
WAFERLAB_API void mm_block_init_short_with_both_dt(uint32_t, uint32_t, uint32_t, uint32_t,
                                                   uint32_t transpose = 0, auto...) {
    matmul_transposes = transpose;
}

}  // namespace waferlab::compute::api
