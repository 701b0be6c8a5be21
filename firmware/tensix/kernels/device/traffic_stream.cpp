// One NoC's stream: sends batches to the next worker, and takes as many from the one before.
#include "api/dataflow/dataflow_api.h"

void kernel_main() {
    constexpr uint32_t batches = get_compile_time_arg_val(0), tiles = get_compile_time_arg_val(1);
    constexpr uint32_t values = get_compile_time_arg_val(2), cb = noc_index;
    const uint32_t next_x = get_arg_val<uint32_t>(0), next_y = get_arg_val<uint32_t>(1);
    const uint32_t before_x = get_arg_val<uint32_t>(2), before_y = get_arg_val<uint32_t>(3);
    const uint32_t room = get_semaphore(2 * noc_index), arrived = get_semaphore(2 * noc_index + 1);

    for (uint32_t batch = 0; batch < batches; batch++) {
        // Room is offered one batch ahead, so that the sender need not wait to hear of it.
        cb_reserve_back(cb, 2 * tiles);
        noc_semaphore_inc(get_noc_addr(before_x, before_y, room), 1);
        noc_semaphore_wait_min(reinterpret_cast<volatile uint32_t*>(room), batch);

        // Every worker's buffer is at the same address, and takes its batches in the same places.
        const uint64_t slot = get_noc_addr(next_x, next_y, get_write_ptr(cb));
        noc_async_write(values, slot, tiles * get_tile_size(cb));
        noc_semaphore_inc(get_noc_addr(next_x, next_y, arrived), 1);

        noc_semaphore_wait_min(reinterpret_cast<volatile uint32_t*>(arrived), batch + 1);
        cb_push_back(cb, tiles);
    }
    noc_async_full_barrier();
}
