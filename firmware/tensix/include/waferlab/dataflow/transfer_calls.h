// Reads, writes, multicasts and their barriers.
//
// A parameter without a name chooses one of silicon's virtual channels, links its multicasts, or
// serves its profiler. Our NoC keeps the order of writes without them.
#pragma once

#include "waferlab/transfers.h"

template <uint32_t most = waferlab::transfers::any_size, bool = true>
WAFERLAB_API void noc_async_read(
    uint64_t from, uint32_t to, uint32_t bytes, uint8_t noc = noc_index, uint32_t = 0) {
    waferlab::transfers::read<most>(from, to, bytes, noc);
}

template <bool = true>
WAFERLAB_API void noc_async_read_one_packet(
    uint64_t from, uint32_t to, uint32_t bytes, uint8_t noc = noc_index, uint32_t = 0) {
    noc_async_read<NOC_MAX_BURST_SIZE>(from, to, bytes, noc);
}

template <uint32_t most = waferlab::transfers::any_size, bool = true, bool posted = false>
WAFERLAB_API void noc_async_write(
    uint32_t from, uint64_t to, uint32_t bytes, uint8_t noc = noc_index, uint32_t = 0) {
    waferlab::transfers::write<most>(from, to, bytes, waferlab::transfers::on(noc, posted));
}

// Swapped addresses would convert in silence, and aim the transfer at whatever lies at (0, 0).
template <auto..., typename From, typename To>
    requires(sizeof(From) < 8 && sizeof(To) == 8)
__attribute__((error("noc_async_read takes the NoC address first, and then the address in L1")))
void noc_async_read(From, To, auto...);

template <auto..., typename From, typename To>
    requires(sizeof(From) == 8 && sizeof(To) < 8)
__attribute__((error("noc_async_write takes the address in L1 first, and then the NoC address")))
void noc_async_write(From, To, auto...);

template <bool = true, bool posted = false>
WAFERLAB_API void noc_async_write_one_packet(
    uint32_t from, uint64_t to, uint32_t bytes, uint8_t noc = noc_index, uint32_t = 0) {
    noc_async_write<NOC_MAX_BURST_SIZE, true, posted>(from, to, bytes, noc);
}

template <uint32_t most = waferlab::transfers::any_size>
WAFERLAB_API void noc_async_write_multicast(
    uint32_t from, uint64_t to, uint32_t bytes, uint32_t receivers, bool = false,
    uint8_t noc = noc_index, uint8_t = 0) {
    using namespace waferlab;
    transfers::write<most>(from, to, bytes, transfers::on(noc) | transfers::multicast, receivers);
}

template <bool = true>
WAFERLAB_API void noc_async_write_multicast_one_packet(
    uint32_t from, uint64_t to, uint32_t bytes, uint32_t receivers, bool = false,
    uint8_t noc = noc_index) {
    noc_async_write_multicast<NOC_MAX_BURST_SIZE>(from, to, bytes, receivers, false, noc);
}

WAFERLAB_API void noc_async_write_multicast_loopback_src(
    uint32_t from, uint64_t to, uint32_t bytes, uint32_t receivers, bool = false,
    uint8_t noc = noc_index) {
    using namespace waferlab;
    transfers::write(from, to, bytes, transfers::on(noc) | transfers::loopback, receivers);
}

enum class InlineWriteDst : uint8_t { DEFAULT, L1, REG };

namespace waferlab {

// It is never defined, so a call that the optimiser cannot remove does not link.
void inline_writes_of_part_of_a_word_are_refused();

WAFERLAB_API void require_whole_word(uint8_t byte_enables) {
    if (__builtin_constant_p(byte_enables) && byte_enables != 0xF) {
        inline_writes_of_part_of_a_word_are_refused();
    }
    require(byte_enables == 0xF, Fault::Assertion);
}

}  // namespace waferlab

template <InlineWriteDst = InlineWriteDst::DEFAULT, bool posted = false, bool = true>
WAFERLAB_API void noc_inline_dw_write(
    uint64_t to, uint32_t value, uint8_t byte_enables = 0xF, uint8_t noc = noc_index, uint8_t = 0,
    uint32_t = 0) {
    waferlab::require_whole_word(byte_enables);
    waferlab::transfers::put(value, to, waferlab::transfers::on(noc, posted));
}

template <InlineWriteDst = InlineWriteDst::DEFAULT, bool posted = false, bool = true>
WAFERLAB_API void noc_inline_mcast_dw_write(
    uint64_t to, uint32_t value, uint8_t byte_enables = 0xF, uint8_t noc = noc_index, uint8_t = 0,
    uint32_t = 0, uint32_t receivers = 1) {
    using namespace waferlab;
    require_whole_word(byte_enables);
    transfers::put(value, to, transfers::on(noc, posted) | transfers::multicast, receivers);
}

WAFERLAB_API void noc_async_read_barrier(uint8_t noc = noc_index) {
    waferlab::transfers::barrier<waferlab::Pending::Reads>(noc);
}
WAFERLAB_API void noc_async_writes_flushed(uint8_t noc = noc_index) {
    waferlab::transfers::barrier<waferlab::Pending::Unsent>(noc);
}
WAFERLAB_API void noc_async_posted_writes_flushed(uint8_t noc = noc_index) {
    noc_async_writes_flushed(noc);
}
WAFERLAB_API void noc_async_write_barrier(uint8_t noc = noc_index) {
    waferlab::transfers::barrier<waferlab::Pending::Unsent, waferlab::Pending::Acks>(noc);
}
WAFERLAB_API void noc_async_atomic_barrier(uint8_t noc = noc_index) {
    waferlab::transfers::barrier<waferlab::Pending::Atomics>(noc);
}
WAFERLAB_API void noc_async_full_barrier(uint8_t noc = noc_index) {
    using enum waferlab::Pending;
    waferlab::transfers::barrier<Reads, Unsent, Acks, Atomics>(noc);
}
