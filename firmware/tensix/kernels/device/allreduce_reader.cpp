// Hands the neighbours' partial sums to the compute kernel as they arrive, and awaits the total.
#include "api/dataflow/dataflow_api.h"

#include "allreduce.h"

void await_tiles(uint32_t vector, uint32_t count) {
    noc_semaphore_wait_min(reinterpret_cast<volatile uint32_t*>(get_semaphore(vector)), count);
}

void kernel_main() {
    const bool has_west = get_arg_val<uint32_t>(0), has_north = get_arg_val<uint32_t>(1);
    cb_push_back(own, tiles);
    for (uint32_t tile = 1; tile <= tiles; tile++) {
        if (has_west) {
            await_tiles(from_west, tile);
            cb_push_back(from_west, 1);
        }
        if (has_north) {
            await_tiles(from_north, tile);
            cb_push_back(from_north, 1);
        }
    }
    await_tiles(total, 1);
}
