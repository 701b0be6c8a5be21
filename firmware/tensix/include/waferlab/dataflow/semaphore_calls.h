// Semaphores. A flag is sent by value, so its word may change as soon as the call returns.
#pragma once

#include "waferlab/transfers.h"

namespace waferlab::semaphores {

// `get_semaphore` gives an address outside L1 for one that no worker has, and its use is the fault.
WAFERLAB_API uint32_t checked(uint32_t address) {
    const uint32_t number = (address - no_semaphore_base) / word_bytes;
    require(address >> 24 != no_semaphore_base >> 24, Fault::NoSuchSemaphore, number);
    return address;
}

WAFERLAB_API void send(uint32_t from, uint64_t to, uint32_t flags, uint32_t receivers = 0) {
    checked(to);
    transfers::put(at(checked(from)), to, flags, receivers);
}

}  // namespace waferlab::semaphores

template <ProgrammableCoreType kind = ProgrammableCoreType::TENSIX>
WAFERLAB_API uintptr_t get_semaphore(uint32_t number) {
    using namespace waferlab;
    static_assert(kind == ProgrammableCoreType::TENSIX, "waferlab has no Ethernet cores");
    const bool exists = number < semaphore_count && known_semaphores >> number & 1;
    return (exists ? semaphore_base : no_semaphore_base) + word_bytes * (number & 0xFFFF);
}

WAFERLAB_API void noc_semaphore_wait(volatile uint32_t* semaphore, uint32_t value) {
    using namespace waferlab;
    instruction::wait_eq(semaphores::checked(address_of(semaphore)), value);
}

WAFERLAB_API void noc_semaphore_wait_min(volatile uint32_t* semaphore, uint32_t value) {
    using namespace waferlab;
    instruction::wait_ge(semaphores::checked(address_of(semaphore)), value);
}

WAFERLAB_API void noc_semaphore_set(volatile uint32_t* semaphore, uint32_t value) {
    using namespace waferlab;
    at(semaphores::checked(address_of(semaphore))) = value;
}

WAFERLAB_API void noc_semaphore_set_remote(uint32_t from, uint64_t to, uint8_t noc = noc_index) {
    waferlab::semaphores::send(from, to, waferlab::transfers::on(noc));
}

WAFERLAB_API void noc_semaphore_set_multicast(
    uint32_t from, uint64_t to, uint32_t receivers, bool = false, uint8_t noc = noc_index,
    uint8_t = 0) {
    using namespace waferlab;
    semaphores::send(from, to, transfers::on(noc) | transfers::multicast, receivers);
}

WAFERLAB_API void noc_semaphore_set_multicast_loopback_src(
    uint32_t from, uint64_t to, uint32_t receivers, bool = false, uint8_t noc = noc_index) {
    using namespace waferlab;
    semaphores::send(from, to, transfers::on(noc) | transfers::loopback, receivers);
}

template <bool posted = false>
WAFERLAB_API void noc_semaphore_inc(
    uint64_t to, uint32_t amount, uint8_t noc = noc_index, uint8_t = 0) {
    using namespace waferlab;
    semaphores::checked(to);
    transfers::add(amount, to, transfers::on(noc, posted));
}

template <bool posted = false>
WAFERLAB_API void noc_semaphore_inc_multicast(
    uint64_t to, uint32_t amount, uint32_t receivers, uint8_t noc = noc_index, uint8_t = 0) {
    using namespace waferlab;
    semaphores::checked(to);
    transfers::add(amount, to, transfers::on(noc, posted) | transfers::multicast, receivers);
}
