// What the three compute cores know about the tiles of a buffer, and about Dst.
#pragma once

#include "waferlab/buffers.h"

namespace waferlab::compute {

inline constexpr uint32_t tile_side = 32, face_side = 16;

// A set of buffers. If it is empty, a test of it costs nothing even for a number that varies.
struct BufferSet {
    uint32_t mask = 0;

    WAFERLAB_API constexpr bool has(uint32_t id) const { return mask >> id % buffer_count & 1; }
    constexpr BufferSet operator|(BufferSet other) const { return {mask | other.mask}; }
};

consteval BufferSet buffers_of(DataFormat format) {
    BufferSet found;
    for (uint32_t id = 0; id < buffer_count; ++id) {
        found.mask |= uint32_t{buffer_formats[id] == static_cast<uint32_t>(format)} << id;
    }
    return found;
}

inline constexpr BufferSet float32s = buffers_of(DataFormat::Float32);
inline constexpr BufferSet blocks = buffers_of(DataFormat::Bfp8_b);
inline constexpr BufferSet bytes = buffers_of(DataFormat::UInt8);
inline constexpr BufferSet int32s = buffers_of(DataFormat::Int32) | buffers_of(DataFormat::UInt32);
inline constexpr BufferSet words = float32s | int32s;
inline constexpr BufferSet integers = int32s | buffers_of(DataFormat::UInt16) | bytes;

// Those whose tiles are copied to Dst with all 32 bits of each element.
inline constexpr BufferSet exact =
    int32s | BufferSet{config::fp32_dst ? config::exact_buffers & float32s.mask : 0};

WAFERLAB_API Format layout(uint32_t id) {
    return words.has(id) ? Format::Fp32 : blocks.has(id) ? Format::Bfp8 : Format::Bf16;
}

// Of one tile's part of a row, in a buffer that holds rows.
WAFERLAB_API uint32_t row_bytes(uint32_t id) { return tile_side * (words.has(id) ? 4 : 2); }

// The stride of such a buffer, whose rows are `tiles` tiles long.
WAFERLAB_API uint32_t row_stride(uint32_t id, uint32_t tiles) {
    require(!blocks.has(id), Fault::BadFormat, id);
    const uint32_t stride = tiles * (row_bytes(id) / word_bytes);
    require(stride >> pack_field::stride.width == 0, Fault::PointerOverrun, id);
    return stride;
}

// As on silicon, 32-bit integers are wide in Dst whatever the kernel's configuration says.
WAFERLAB_API bool is_wide(uint32_t id) { return config::fp32_dst || int32s.has(id); }

// The fields that every command on Dst has.
WAFERLAB_API constexpr uint32_t command(Op op, bool wide = config::fp32_dst) {
    return plain_field::op(op) | plain_field::wide(wide) | plain_field::whole(config::whole_dst);
}

// The hardware checks a tile too, but a large number would spill into other fields first.
WAFERLAB_API uint32_t checked(uint32_t tile) {
    require(tile < dst_slots, Fault::DstRange, tile);
    return tile;
}

template <Core issuer>
WAFERLAB_API void issue_on(uint32_t low, uint32_t high = 0) {
    require(!is_data_core, Fault::WrongCore);
    if constexpr (core == issuer) instruction::issue(low, high);
}

}  // namespace waferlab::compute
