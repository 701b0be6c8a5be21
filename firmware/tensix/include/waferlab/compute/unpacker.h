// The unpack core's commands. On the other cores these functions do nothing.
#pragma once

#include "waferlab/compute/tiles.h"

namespace waferlab::compute {

// A tile of the buffer `id`, which lies `offset` bytes into its page `page` from the front.
struct Operand {
    uint32_t id, page, offset = 0, stride = 0;
};

WAFERLAB_API uint32_t source_address(Operand tile) {
    buffers::check(tile.id);
    require(!bytes.has(tile.id), Fault::BadFormat, tile.id);
    buffers::require_findable(tile.id, tile.page == 0);
    const uint32_t address =
        buffers::read_address(tile.id) + tile.page * buffers::page_bytes(tile.id) + tile.offset;
    require(address < buffers::end_address(tile.id), Fault::PointerOverrun, tile.id);
    return address;
}

WAFERLAB_API uint32_t unpack_command(Src src, Format format, uint32_t stride = 0) {
    return unpack_field::op(Op::Unpack) | unpack_field::src(src) | unpack_field::format(format) |
           unpack_field::stride(stride);
}

WAFERLAB_API void unpack(Src src, Operand tile, Format format) {
    if constexpr (core == Core::Unpack) {
        instruction::issue(unpack_command(src, format, tile.stride), source_address(tile));
    }
}

WAFERLAB_API void require_floats(uint32_t id) { require(!integers.has(id), Fault::BadFormat, id); }

// For the matrix unit's arithmetic, which has no integers.
WAFERLAB_API void unpack_floats(Src src, Operand tile) {
    if constexpr (core == Core::Unpack) {
        require_floats(tile.id);
        unpack(src, tile, layout(tile.id));
    }
}

WAFERLAB_API void grant(Src src) {
    issue_on<Core::Unpack>(unpack_field::op(Op::Grant) | unpack_field::src(src));
}

}  // namespace waferlab::compute
