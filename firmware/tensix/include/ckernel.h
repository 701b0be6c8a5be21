// Of this low-level header, only the part that is no more than a load or a store.
#pragma once

namespace ckernel {

// A core's loads and stores happen in order, so there is nothing to wait for.
template <typename T>
WAFERLAB_API T load_blocking(const volatile T* pointer) {
    invalidate_l1_cache();
    return *pointer;
}

template <typename T, typename Value>
WAFERLAB_API void store_blocking(volatile T* pointer, Value value) {
    *pointer = value;
    invalidate_l1_cache();
}

}  // namespace ckernel
