// A pointer into this worker's L1, which a `Noc` takes as a source or a destination.
#pragma once

#include "waferlab/buffer_object.h"

template <typename T, typename Address = uintptr_t>
class CoreLocalMem {
public:
    WAFERLAB_API CoreLocalMem(Address address) : address_(address) {}
    WAFERLAB_API CoreLocalMem(T* pointer) : address_(waferlab::address_of(pointer)) {}

    WAFERLAB_API Address get_address() const { return address_; }
    WAFERLAB_API T* get_unsafe_ptr() const { return reinterpret_cast<T*>(address_); }
    WAFERLAB_API waferlab::Lock scoped_lock(size_t) const { return {}; }

    WAFERLAB_API T& operator*() const { return *get_unsafe_ptr(); }
    WAFERLAB_API T* operator->() const { return get_unsafe_ptr(); }
    WAFERLAB_API T& operator[](uint32_t index) const { return get_unsafe_ptr()[index]; }
    WAFERLAB_API explicit operator bool() const { return address_; }

    WAFERLAB_API CoreLocalMem operator+(ptrdiff_t count) const { return get_unsafe_ptr() + count; }
    WAFERLAB_API CoreLocalMem operator-(ptrdiff_t count) const { return *this + -count; }
    WAFERLAB_API CoreLocalMem& operator+=(ptrdiff_t count) { return *this = *this + count; }
    WAFERLAB_API CoreLocalMem& operator-=(ptrdiff_t count) { return *this += -count; }
    WAFERLAB_API CoreLocalMem& operator++() { return *this += 1; }
    WAFERLAB_API CoreLocalMem& operator--() { return *this -= 1; }
    WAFERLAB_API CoreLocalMem operator++(int) { return ++*this - 1; }
    WAFERLAB_API CoreLocalMem operator--(int) { return --*this + 1; }
    WAFERLAB_API ptrdiff_t operator-(const CoreLocalMem& other) const {
        return get_unsafe_ptr() - other.get_unsafe_ptr();
    }

    WAFERLAB_API auto operator<=>(const CoreLocalMem&) const = default;

private:
    Address address_;
};

#ifndef COMPILE_FOR_TRISC

namespace waferlab {

struct PointerSides {
    WAFERLAB_API static uint32_t source(const auto& memory) { return memory.get_address(); }
    WAFERLAB_API static uint32_t destination(const auto& memory) { return memory.get_address(); }
};

}  // namespace waferlab

template <typename T, typename Address>
struct noc_traits_t<CoreLocalMem<T, Address>> : waferlab::LocalEndpoint<waferlab::PointerSides> {};

#endif
