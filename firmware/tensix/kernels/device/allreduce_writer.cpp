// Passes each tile of the sum on to the next worker. The last worker multicasts it to all.
#include "api/dataflow/dataflow_api.h"

#include "allreduce.h"

void kernel_main() {
    const uint32_t vector = get_arg_val<uint32_t>(0), address = get_arg_val<uint32_t>(1);
    const uint32_t x = get_arg_val<uint32_t>(2), y = get_arg_val<uint32_t>(3);
    const uint32_t workers = get_arg_val<uint32_t>(4), arrived = get_semaphore(vector);
    const auto everyone = [&](uint32_t at) {
        return get_noc_multicast_addr(x, y, my_x[noc_index], my_y[noc_index], at);
    };

    for (uint32_t done = 0; done < bytes; done += tile_bytes) {
        const uint32_t size = bytes - done < tile_bytes ? bytes - done : tile_bytes;
        cb_wait_front(cb_sum, 1);
        const uint32_t sum = get_read_ptr(cb_sum);
        if (vector == total) {
            noc_async_write_multicast_loopback_src(sum, everyone(address + done), size, workers);
        } else {
            noc_async_write(sum, get_noc_addr(x, y, address + done), size);
            noc_semaphore_inc(get_noc_addr(x, y, arrived), 1);
        }
        noc_async_writes_flushed();
        cb_pop_front(cb_sum, 1);
    }
    if (vector == total) {
        const uint32_t one = get_semaphore(own);  // which counts nothing else
        noc_semaphore_set(reinterpret_cast<volatile uint32_t*>(one), 1);
        noc_semaphore_set_multicast_loopback_src(one, everyone(arrived), workers);
    }
    noc_async_full_barrier();
}
