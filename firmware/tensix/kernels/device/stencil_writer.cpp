// Stores each step's cells, and then tells the neighbours and this worker's reader.
#include "stencil_sides.h"

void kernel_main() {
    constexpr Side opposite[sides] = {here, south, north, east, west};

    for (uint32_t step = 1; step <= steps; step++) {
        for (uint32_t tile = 0; tile < tiles; tile++) {
            const uint32_t address = cells_before(step) + row_bytes + tile * tile_bytes;
            cb_wait_front(cb_result, 1);
            noc_async_write(get_read_ptr(cb_result), get_noc_addr(address), tile_bytes);
            noc_async_write_barrier();
            cb_pop_front(cb_result, 1);
        }
        for (uint32_t side = here; side < sides; side++) {
            if (exists(side)) noc_semaphore_inc(at(side, get_semaphore(opposite[side])), 1);
        }
    }
    noc_async_atomic_barrier();
}
