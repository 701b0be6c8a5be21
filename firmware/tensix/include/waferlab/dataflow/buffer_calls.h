// Circular buffers, on a data core.
#pragma once

#include "waferlab/buffers.h"

WAFERLAB_API void cb_reserve_back(int32_t id, int32_t pages) {
    waferlab::buffers::reserve(id, pages);
}
WAFERLAB_API void cb_push_back(int32_t id, int32_t pages) { waferlab::buffers::push(id, pages); }
WAFERLAB_API void cb_wait_front(int32_t id, int32_t pages) { waferlab::buffers::wait(id, pages); }
WAFERLAB_API void cb_pop_front(int32_t id, int32_t pages) { waferlab::buffers::pop(id, pages); }

WAFERLAB_API uint32_t get_write_ptr(uint32_t id) { return waferlab::buffers::write_address(id); }
WAFERLAB_API uint32_t get_read_ptr(uint32_t id) { return waferlab::buffers::read_address(id); }

WAFERLAB_API bool cb_pages_reservable_at_back(int32_t id, int32_t pages) {
    return waferlab::instruction::cb_fits(waferlab::buffers::handle(id), pages);
}
WAFERLAB_API bool cb_pages_available_at_front(int32_t id, int32_t pages) {
    return waferlab::instruction::cb_holds(waferlab::buffers::handle(id), pages);
}
