// Starts some equal transfers, waits for them all, and leaves the cycles that this took in L1.
#include "api/dataflow/dataflow_api.h"

void kernel_main() {
    constexpr bool writes = get_compile_time_arg_val(0);
    constexpr uint32_t result = get_compile_time_arg_val(1), local = get_compile_time_arg_val(2);
    const uint64_t remote =
        get_noc_addr(get_arg_val<uint32_t>(0), get_arg_val<uint32_t>(1), get_arg_val<uint32_t>(2));
    const uint32_t bytes = get_arg_val<uint32_t>(3), count = get_arg_val<uint32_t>(4);

    const uint32_t start = get_timestamp_32b();
    for (uint32_t started = 0; started < count; started++) {
        if constexpr (writes) {
            noc_async_write(local, remote, bytes);
        } else {
            noc_async_read(remote, local, bytes);
        }
    }
    if constexpr (writes) {
        noc_async_write_barrier();
    } else {
        noc_async_read_barrier();
    }
    *reinterpret_cast<volatile uint32_t*>(result) = get_timestamp_32b() - start;
}
