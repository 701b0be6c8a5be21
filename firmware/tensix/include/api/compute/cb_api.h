// Circular buffers in a compute kernel. The unpack core waits and pops, and the pack core reserves
// and pushes.
#pragma once

#include "waferlab/buffers.h"
#include "waferlab/mailbox.h"

namespace waferlab {

// On the other two cores a call leaves a marked no-op. The host warns of a line with only those.
template <Core actor>
WAFERLAB_API bool acts() {
    if constexpr (core != actor) {
        [[clang::nomerge]] { asm volatile("addi x0, x0, %0" ::"i"(actor)); }
    }
    return core == actor;
}

}  // namespace waferlab

namespace ckernel {

WAFERLAB_API void cb_wait_front(uint32_t id, uint32_t pages) {
    if (waferlab::acts<waferlab::Core::Unpack>()) waferlab::buffers::wait(id, pages);
}
WAFERLAB_API void cb_pop_front(uint32_t id, uint32_t pages) {
    if (waferlab::acts<waferlab::Core::Unpack>()) waferlab::buffers::pop(id, pages);
}
WAFERLAB_API void cb_reserve_back(uint32_t id, uint32_t pages) {
    if (waferlab::acts<waferlab::Core::Pack>()) waferlab::buffers::reserve(id, pages);
}
WAFERLAB_API void cb_push_back(uint32_t id, uint32_t pages) {
    if (waferlab::acts<waferlab::Core::Pack>()) waferlab::buffers::push(id, pages);
}

// The address of a page at the front. Only the unpack core knows it, so all three must ask.
WAFERLAB_API uint32_t get_tile_address(uint32_t id, uint32_t page) {
    using namespace waferlab::buffers;
    require_findable(id, page == 0);
    return waferlab::from_unpack_core(read_address(id) + page * page_bytes(id));
}

// Likewise, an element of that page.
template <typename T = uint32_t>
WAFERLAB_API T read_tile_value(uint32_t id, uint32_t page, uint32_t element) {
    using namespace waferlab::buffers;
    static_assert(std::is_integral_v<T> && sizeof(T) <= 4, "read an integer of at most 32 bits");
    T value = 0;
    if constexpr (waferlab::core == waferlab::Core::Unpack) {
        check(id);
        require_findable(id, page == 0);
        value = waferlab::at<T>(read_address(id) + page * page_bytes(id) + element * sizeof(T));
    }
    return waferlab::from_unpack_core(value);
}

}  // namespace ckernel

using namespace ckernel;
