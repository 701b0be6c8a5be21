// The few kinds of transfer that all of the data-movement API comes down to.
#pragma once

#include "waferlab/noc_addresses.h"

namespace waferlab::transfers {

inline constexpr uint32_t any_size = max_transfer + 1;
inline constexpr uint32_t multicast = target_field::multicast(1);
inline constexpr uint32_t loopback = multicast | target_field::loopback(1);

// The flags of a target.
WAFERLAB_API constexpr uint32_t on(uint8_t noc, bool posted = false) {
    return target_field::noc(noc & 1) | target_field::posted(posted);
}

WAFERLAB_API void aim(uint64_t remote, uint32_t flags) {
    instruction::noc_remote(remote, uint32_t(remote >> 32) | flags);
}

WAFERLAB_API constexpr uint32_t counted(uint32_t receivers) {
    return size_field::receivers(receivers);
}

// `most` is what the caller promises of `bytes`. A transfer that may be too long is split.
template <bool is_read, uint32_t most>
WAFERLAB_API void copy(
    uint64_t remote, uint32_t local, uint32_t bytes, uint32_t flags, uint32_t receivers) {
    const uint32_t target = uint32_t(remote >> 32) | flags;
    uint32_t address = remote;
    const auto start = [&](uint32_t length) WAFERLAB_LAMBDA {
        instruction::noc_remote(address, target);
        if constexpr (is_read) {
            instruction::noc_read(local, length);
        } else {
            instruction::noc_write(local, length | counted(receivers));
        }
    };
    if constexpr (most > max_transfer) {
        for (; bytes > max_transfer; bytes -= max_transfer) [[unlikely]] {
            start(max_transfer);
            address += max_transfer;
            local += max_transfer;
        }
    }
    start(bytes);
}

template <uint32_t most = any_size>
WAFERLAB_API void read(uint64_t from, uint32_t to, uint32_t bytes, uint8_t noc) {
    copy<true, most>(from, to, bytes, on(noc), 0);
}

template <uint32_t most = any_size>
WAFERLAB_API void write(
    uint32_t from, uint64_t to, uint32_t bytes, uint32_t flags, uint32_t receivers = 0) {
    copy<false, most>(to, from, bytes, flags, receivers);
}

WAFERLAB_API void put(uint32_t value, uint64_t to, uint32_t flags, uint32_t receivers = 0) {
    aim(to, flags);
    instruction::noc_put(value, counted(receivers));
}

WAFERLAB_API void add(uint32_t value, uint64_t to, uint32_t flags, uint32_t receivers = 0) {
    aim(to, flags);
    instruction::noc_add(value, counted(receivers));
}

template <Pending... kinds>
WAFERLAB_API constexpr uint32_t pending(uint8_t noc) {
    return (static_cast<uint32_t>(kinds) | ...) << pending_bits * (noc & 1);
}

template <Pending... kinds>
WAFERLAB_API void barrier(uint8_t noc) {
    instruction::noc_barrier(pending<kinds...>(noc));
}

// What silicon keeps in an initiator's registers, between a `set_state` and a `with_state`.
struct State {
    uint64_t remote;
    uint32_t value;  // a length, or a word to write

    WAFERLAB_API uint64_t at(uint32_t address) const { return noc_address(remote >> 32, address); }
};
inline State read_state[NUM_NOCS], write_state[NUM_NOCS], put_state[NUM_NOCS];

}  // namespace waferlab::transfers
