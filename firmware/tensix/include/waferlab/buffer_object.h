// What `CircularBuffer` and `DataflowBuffer` have in common, on any of the five cores.
#pragma once

#include "waferlab/buffers.h"
#ifndef COMPILE_FOR_TRISC
#include "api/dataflow/noc.h"
#include "api/tensor/noc_traits.h"
#endif

namespace waferlab {

// On silicon a lock tells a profiler who uses some memory. It guards nothing.
struct Lock {};

class BufferObject {
public:
    WAFERLAB_API constexpr explicit BufferObject(uint32_t id) : id_(id) {}

    WAFERLAB_API void reserve_back(int32_t pages) const { cb_reserve_back(id_, pages); }
    WAFERLAB_API void push_back(int32_t pages) const { cb_push_back(id_, pages); }
    WAFERLAB_API void wait_front(int32_t pages) const { cb_wait_front(id_, pages); }
    WAFERLAB_API void pop_front(int32_t pages) const { cb_pop_front(id_, pages); }

    // As on silicon, a compute core gets words of L1, and a data core bytes.
    WAFERLAB_API uint32_t get_write_ptr() const { return buffers::entry(id_).fifo_wr_ptr; }
    WAFERLAB_API uint32_t get_read_ptr() const { return buffers::entry(id_).fifo_rd_ptr; }

    WAFERLAB_API constexpr uint32_t get_tile_size() const { return buffers::tile_bytes(id_); }
    WAFERLAB_API constexpr uint32_t get_tile_hw() const { return ::get_tile_hw(id_); }
    WAFERLAB_API constexpr DataFormat get_dataformat() const { return buffers::format(id_); }

#ifdef COMPILE_FOR_TRISC
    WAFERLAB_API uint32_t get_tile_address(uint32_t page) const {
        return ckernel::get_tile_address(id_, page);
    }
    template <typename T = uint32_t>
    WAFERLAB_API T read_tile_value(uint32_t page, uint32_t element) const {
        return ckernel::read_tile_value<T>(id_, page, element);
    }
#else
    WAFERLAB_API bool pages_reservable_at_back(int32_t pages) const {
        return cb_pages_reservable_at_back(id_, pages);
    }
    WAFERLAB_API bool pages_available_at_front(int32_t pages) const {
        return cb_pages_available_at_front(id_, pages);
    }
#endif

protected:
    uint32_t id_;
};

// A transfer leaves from the front of a buffer, and arrives at its back.
struct BufferSides {
    WAFERLAB_API static uint32_t source(const BufferObject& buffer) {
        return buffer.get_read_ptr();
    }
    WAFERLAB_API static uint32_t destination(const BufferObject& buffer) {
        return buffer.get_write_ptr();
    }
};

}  // namespace waferlab
