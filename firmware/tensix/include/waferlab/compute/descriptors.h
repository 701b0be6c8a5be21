// The tables in which Metalium describes each buffer's tiles to a kernel.
#pragma once

#include "tensix_types.h"

namespace waferlab {

using BufferTable = std::array<uint8_t, buffer_count>;

consteval BufferTable table_of(uint8_t same) {
    BufferTable table;
    table.fill(same);
    return table;
}

// A Float32 loses bits on its way into the registers, unless its buffer is exact.
consteval BufferTable table_of_formats(bool in_registers) {
    BufferTable table;
    for (uint32_t id = 0; id < buffer_count; ++id) {
        auto format = DataFormat(buffer_formats[id]);
        if (in_registers && format == DataFormat::Float32) {
            if (!config::fp32_dst) format = DataFormat::Float16_b;
            else if (!(config::exact_buffers >> id & 1)) format = DataFormat::Tf32;
        }
        table[id] = uint8_t(format);
    }
    return table;
}

}  // namespace waferlab

inline constexpr auto unpack_src_format = waferlab::table_of_formats(false);
inline constexpr auto unpack_dst_format = waferlab::table_of_formats(true);
inline constexpr auto unpack_tile_r_dim = waferlab::table_of(32);
inline constexpr auto unpack_tile_face_r_dim = waferlab::table_of(16);
inline constexpr auto unpack_tile_num_faces = waferlab::table_of(4);
inline constexpr auto unpack_partial_face = waferlab::table_of(false);

inline constexpr auto &unpack_tile_c_dim = unpack_tile_r_dim, &pack_dst_format = unpack_src_format;
inline constexpr auto &pack_tile_r_dim = unpack_tile_r_dim, &pack_tile_c_dim = unpack_tile_r_dim;
inline constexpr auto& unpack_narrow_tile = unpack_partial_face;
inline constexpr auto& unpack_tile_size = waferlab::buffer_tile_bytes;
