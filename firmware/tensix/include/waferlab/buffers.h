// A core's table of circular buffers, which the host fills before each launch.
#pragma once

#include "tensix_types.h"
#include "waferlab/instructions.h"

using LocalCBInterface = waferlab::BufferEntry;
extern "C" LocalCBInterface cb_interface[waferlab::buffer_count];

namespace waferlab::buffers {

// Kernels name buffers that they never use, even by numbers that are too large.
WAFERLAB_API BufferEntry& entry(uint32_t id) { return cb_interface[id % buffer_count]; }

WAFERLAB_API constexpr DataFormat format(uint32_t id) {
    return id < buffer_count ? static_cast<DataFormat>(buffer_formats[id]) : DataFormat::Invalid;
}
WAFERLAB_API constexpr uint32_t tile_bytes(uint32_t id) {
    return id < buffer_count ? buffer_tile_bytes[id] : 0;
}

// A compute core counts words of L1. If pages are no whole words, it can find only the first.
WAFERLAB_API void require_findable(uint32_t id, bool is_first) {
    require(!(uneven_buffers >> id % buffer_count & 1) || is_first, Fault::BadFormat, id);
}

WAFERLAB_API uint32_t address(uint32_t id, uint32_t pointer) {
    if constexpr (uneven_buffers != 0) {
        require_findable(id, pointer == entry(id).fifo_limit - entry(id).fifo_size);
    }
    return pointer * pointer_unit;
}

// These are in bytes on every core.
WAFERLAB_API uint32_t page_bytes(uint32_t id) { return entry(id).fifo_page_size * pointer_unit; }
WAFERLAB_API uint32_t read_address(uint32_t id) { return address(id, entry(id).fifo_rd_ptr); }
WAFERLAB_API uint32_t write_address(uint32_t id) { return address(id, entry(id).fifo_wr_ptr); }
WAFERLAB_API uint32_t end_address(uint32_t id) { return entry(id).fifo_limit * pointer_unit; }

// Fault unless this worker has the buffer. That is free for a number that the compiler knows.
WAFERLAB_API void check(uint32_t id) {
    if (__builtin_constant_p(id) && id < buffer_count && (certain_buffers >> id & 1)) return;
    require(id < buffer_count && entry(id).handle, Fault::NoSuchBuffer, id);
}

WAFERLAB_API uint32_t handle(uint32_t id) {
    check(id);
    return entry(id).handle;
}

// The address of the next page that the packer fills in order, counted from the last push.
WAFERLAB_API uint32_t next_packed_address(uint32_t id) {
    BufferEntry& buffer = entry(id);
    const uint32_t pointer = buffer.fifo_wr_ptr + buffer.fifo_wr_tile_ptr;
    buffer.fifo_wr_tile_ptr += buffer.fifo_page_size;
    return pointer * pointer_unit;
}

// A pointer wraps only if it lands exactly on the end.
WAFERLAB_API uint32_t advanced(uint32_t id, uint32_t pointer, uint32_t pages) {
    const BufferEntry& buffer = entry(id);
    pointer += pages * buffer.fifo_page_size;
    if (pointer >= buffer.fifo_limit) [[unlikely]] {
        require(pointer == buffer.fifo_limit, Fault::PointerOverrun, id);
        pointer -= buffer.fifo_size;
    }
    return pointer;
}

WAFERLAB_API void reserve(uint32_t id, uint32_t pages) {
    instruction::cb_reserve(handle(id), pages);
}
WAFERLAB_API void wait(uint32_t id, uint32_t pages) { instruction::cb_wait(handle(id), pages); }

WAFERLAB_API void push(uint32_t id, uint32_t pages) {
    BufferEntry& buffer = entry(id);
    if constexpr (is_data_core) {
        instruction::noc_check(buffer.fifo_wr_ptr, pages * buffer.fifo_page_size);
    } else {
        buffer.fifo_wr_tile_ptr = 0;
    }
    instruction::cb_push(handle(id), pages);
    buffer.fifo_wr_ptr = advanced(id, buffer.fifo_wr_ptr, pages);
}

WAFERLAB_API void pop(uint32_t id, uint32_t pages) {
    instruction::cb_pop(handle(id), pages);
    entry(id).fifo_rd_ptr = advanced(id, entry(id).fifo_rd_ptr, pages);
}

}  // namespace waferlab::buffers

WAFERLAB_API LocalCBInterface& get_local_cb_interface(uint32_t id) {
    return waferlab::buffers::entry(id);
}

WAFERLAB_API constexpr int32_t get_tile_size(int32_t id) {
    return waferlab::buffers::tile_bytes(id);
}
WAFERLAB_API constexpr uint32_t get_tile_hw(int32_t) { return 1024; }
WAFERLAB_API constexpr uint32_t get_tile_num_faces(int32_t) { return 4; }
WAFERLAB_API constexpr DataFormat get_dataformat(int32_t id) {
    return waferlab::buffers::format(id);
}

inline constexpr uint32_t NUM_CIRCULAR_BUFFERS = waferlab::buffer_count;
inline constexpr uint32_t cb_addr_shift = std::countr_zero(waferlab::pointer_unit);
