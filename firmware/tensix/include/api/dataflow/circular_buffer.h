// A circular buffer as an object.
#pragma once

#include "waferlab/buffer_object.h"

class CircularBuffer : public waferlab::BufferObject {
public:
    enum class AddrSelector { WRITE_PTR, READ_PTR };

    WAFERLAB_API constexpr explicit CircularBuffer(uint32_t id) : BufferObject(id) {}

    WAFERLAB_API constexpr uint32_t get_cb_id() const { return id_; }
    WAFERLAB_API waferlab::Lock scoped_lock() const { return {}; }
};

#ifndef COMPILE_FOR_TRISC

// One end of a buffer, as both a source and a destination.
template <CircularBuffer::AddrSelector end>
struct CircularBufferView {
    const CircularBuffer& cb;

    WAFERLAB_API static uint32_t source(const CircularBufferView& view) {
        const bool front = end == CircularBuffer::AddrSelector::READ_PTR;
        return front ? view.cb.get_read_ptr() : view.cb.get_write_ptr();
    }
    WAFERLAB_API static uint32_t destination(const CircularBufferView& view) {
        return source(view);
    }
};

template <CircularBuffer::AddrSelector end>
WAFERLAB_API constexpr CircularBufferView<end> use(const CircularBuffer& buffer) {
    return {buffer};
}

template <>
struct noc_traits_t<CircularBuffer> : waferlab::LocalEndpoint<waferlab::BufferSides> {};
template <CircularBuffer::AddrSelector end>
struct noc_traits_t<CircularBufferView<end>> : waferlab::LocalEndpoint<CircularBufferView<end>> {};

#endif
