// The pack core's commands. Only that core may call these functions.
#pragma once

#include "waferlab/compute/tiles.h"

namespace waferlab::compute {

static bool packs_with_relu = false, packs_accumulate = false;

// `extent` is the bytes from the tile's first to its last.
WAFERLAB_API void pack(uint32_t tile, uint32_t id, uint32_t address, uint32_t extent,
                       uint32_t stride = 0) {
    buffers::check(id);
    const bool cannot_add = integers.has(id) || blocks.has(id);
    require(!bytes.has(id) && !(packs_accumulate && cannot_add), Fault::BadFormat, id);
    buffers::require_findable(id, false);
    const bool may_spill = BufferSet{open_buffers}.has(id) && extent == buffers::tile_bytes(id) &&
                           address == buffers::write_address(id);
    require(may_spill || address + extent <= buffers::end_address(id), Fault::PointerOverrun, id);
    const uint32_t low = command(Op::Pack, is_wide(id)) | pack_field::tile(checked(tile)) |
                         pack_field::format(layout(id)) | pack_field::relu(packs_with_relu) |
                         pack_field::accumulate(packs_accumulate) | pack_field::stride(stride);
    instruction::issue(low, address);
}

WAFERLAB_API uint32_t page_address(uint32_t id, uint32_t page) {
    return buffers::write_address(id) + page * buffers::page_bytes(id);
}

// Writes the tile as part of 32 rows that start at `address`, and are each `columns` tiles long.
WAFERLAB_API void pack_rows(uint32_t tile, uint32_t id, uint32_t address, uint32_t column,
                            uint32_t columns) {
    const uint32_t extent = ((tile_side - 1) * columns + 1) * row_bytes(id);
    pack(tile, id, address + column * row_bytes(id), extent, row_stride(id, columns));
}

}  // namespace waferlab::compute
