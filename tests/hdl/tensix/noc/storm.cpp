// Starts every transfer in its arguments, with no barrier until the end.
#include "api/dataflow/dataflow_api.h"

enum { Read, Write, Multicast, Increment };

void kernel_main() {
    constexpr uint32_t transfers = get_compile_time_arg_val(0);
    for (uint32_t at = 0; at < 10 * transfers; at += 10) {
        const auto arg = [at](uint32_t field) { return get_arg_val<uint32_t>(at + field); };
        const uint32_t kind = arg(0), noc = arg(1), local = arg(2), bytes = arg(3), receivers = arg(4);
        const uint64_t place = get_noc_addr(arg(6), arg(7), arg(5));
        const uint64_t rectangle = get_noc_multicast_addr(arg(8), arg(9), arg(6), arg(7), arg(5));
        if (kind == Read) noc_async_read(place, local, bytes, noc);
        if (kind == Write) noc_async_write(local, place, bytes, noc);
        if (kind == Multicast) noc_async_write_multicast(local, rectangle, bytes, receivers, false, noc);
        if (kind == Increment) noc_semaphore_inc_multicast(rectangle, bytes, receivers, noc);
    }
    noc_async_full_barrier(0);
    noc_async_full_barrier(1);
}
