// A dataflow buffer, which on Wormhole is a circular buffer whose pages are called entries.
#pragma once

#include "api/core_local_mem.h"
#include "waferlab/buffer_object.h"

class DataflowBuffer : public waferlab::BufferObject {
    template <bool writes>
    struct Locked {
        uint32_t address;

        template <typename T = uint32_t>
        WAFERLAB_API CoreLocalMem<std::conditional_t<writes, T, const T>> get_ptr() const {
            return address;
        }
    };

public:
    WAFERLAB_API constexpr DataflowBuffer(uint16_t id) : BufferObject(id) {}

    WAFERLAB_API constexpr uint16_t get_id() const { return id_; }

    WAFERLAB_API uint32_t get_entry_size() const { return waferlab::buffers::page_bytes(id_); }
    WAFERLAB_API uint32_t get_total_num_entries() const { return entry().fifo_num_pages; }
    WAFERLAB_API uint32_t get_total_size_bytes() const {
        return entry().fifo_size << cb_addr_shift;
    }

    // These differ only on chips whose buffers have several producers or consumers.
    WAFERLAB_API uint32_t get_stride_size() const { return get_entry_size(); }
    WAFERLAB_API uint32_t get_local_num_entries() const { return get_total_num_entries(); }
    WAFERLAB_API uint32_t get_local_size_bytes() const { return get_total_size_bytes(); }
    WAFERLAB_API uint32_t get_ring_span_num_entries() const { return get_total_num_entries(); }
    WAFERLAB_API uint32_t get_ring_span_bytes() const { return get_total_size_bytes(); }
    WAFERLAB_API void finish() const {}

    // Every tile is 32 x 32.
    WAFERLAB_API constexpr uint32_t get_tile_r_dim() const { return 32; }
    WAFERLAB_API constexpr uint32_t get_tile_c_dim() const { return 32; }
    WAFERLAB_API constexpr uint32_t get_face_r_dim() const { return 16; }
    WAFERLAB_API constexpr uint32_t get_tile_num_faces() const { return ::get_tile_num_faces(id_); }

    WAFERLAB_API void evil_set_write_ptr(uint32_t pointer) const { entry().fifo_wr_ptr = pointer; }
    WAFERLAB_API void evil_set_read_ptr(uint32_t pointer) const { entry().fifo_rd_ptr = pointer; }

    WAFERLAB_API Locked<true> scoped_write_lock(uint16_t = 1) const {
        return {waferlab::buffers::write_address(id_)};
    }
    WAFERLAB_API Locked<false> scoped_read_lock(uint16_t = 1) const {
        return {waferlab::buffers::read_address(id_)};
    }

#ifndef COMPILE_FOR_TRISC
    WAFERLAB_API void write_barrier(const Noc& noc) const { noc.async_write_barrier(); }
#endif

private:
    WAFERLAB_API LocalCBInterface& entry() const { return waferlab::buffers::entry(id_); }
};

#ifndef COMPILE_FOR_TRISC
template <>
struct noc_traits_t<DataflowBuffer> : waferlab::LocalEndpoint<waferlab::BufferSides> {};
#endif
