// A semaphore as an object.
#pragma once

#include "api/dataflow/noc.h"

// TT-NN's multicast helpers name a semaphore so. The scope matters only on later chips.
enum class SemScope : uint8_t { LOCAL_NONATOMIC, DM_LOCAL_CACHED, EXTERNAL, COMPUTE_ATOMIC };
struct SemaphoreBindingToken {
    uint32_t id;
    SemScope scope;
};

template <ProgrammableCoreType kind = ProgrammableCoreType::TENSIX>
class Semaphore {
public:
    WAFERLAB_API explicit Semaphore(uint32_t number) : address_(get_semaphore<kind>(number)) {}
    WAFERLAB_API explicit Semaphore(SemaphoreBindingToken token) : Semaphore(token.id) {}

    WAFERLAB_API uint32_t value() const { return *word(); }
    WAFERLAB_API void set(uint32_t value) const { *word() = value; }
    WAFERLAB_API void wait(uint32_t value) const { noc_semaphore_wait(word(), value); }
    WAFERLAB_API void wait_min(uint32_t value) const { noc_semaphore_wait_min(word(), value); }

    // As on silicon, these two are a load and a store, and a remote increment may fall between.
    WAFERLAB_API void up(uint32_t amount) const { set(value() + amount); }
    WAFERLAB_API void down(uint32_t amount) const {
        wait_min(amount);
        set(value() - amount);
    }

    WAFERLAB_API void up(
        const Noc& noc, uint32_t x, uint32_t y, uint32_t amount, uint8_t = 0) const {
        noc_semaphore_inc(get_noc_addr(x, y, address_), amount, noc.get_noc_id());
    }

    WAFERLAB_API void inc_multicast(
        const Noc& noc, uint32_t start_x, uint32_t start_y, uint32_t end_x, uint32_t end_y,
        uint32_t amount, uint32_t receivers) const {
        const uint64_t to = get_noc_multicast_addr(start_x, start_y, end_x, end_y, address_);
        noc_semaphore_inc_multicast(to, amount, receivers, noc.get_noc_id());
    }

    // Send this one's value to `other`, on another worker.
    WAFERLAB_API void relay_unicast(
        const Noc& noc, const Semaphore& other, uint32_t x, uint32_t y) const {
        noc_semaphore_set_remote(address_, get_noc_addr(x, y, other.address_), noc.get_noc_id());
    }

    template <NocOptions options = NocOptions::DEFAULT, ProgrammableCoreType = kind>
    WAFERLAB_API void relay_multicast(
        const Noc& noc, const Semaphore& other, uint32_t start_x, uint32_t start_y, uint32_t end_x,
        uint32_t end_y, uint32_t receivers, bool = false) const {
        const uint64_t to = get_noc_multicast_addr(start_x, start_y, end_x, end_y, other.address_);
        if constexpr (has_flag(options, NocOptions::MCAST_INCL_SRC)) {
            noc_semaphore_set_multicast_loopback_src(
                address_, to, receivers, false, noc.get_noc_id());
        } else {
            noc_semaphore_set_multicast(address_, to, receivers, false, noc.get_noc_id());
        }
    }

    template <NocOptions options = NocOptions::DEFAULT>
    WAFERLAB_API void set_multicast(
        const Noc& noc, uint32_t start_x, uint32_t start_y, uint32_t end_x, uint32_t end_y,
        uint32_t receivers, bool = false) const {
        relay_multicast<options>(noc, *this, start_x, start_y, end_x, end_y, receivers);
    }

private:
    WAFERLAB_API volatile uint32_t* word() const {
        return &waferlab::at(waferlab::semaphores::checked(address_));
    }

    uint32_t address_;
};
