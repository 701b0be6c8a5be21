// Metalium's 64-bit NoC addresses. The low word is an address, and the high word is a target.
#pragma once

#include "risc_common.h"
#include "waferlab/arguments.h"

// A compute kernel has no NoC, but may work out addresses.
#ifndef NOC_INDEX
#define NOC_INDEX 0
#endif
enum : uint8_t { DM_DEDICATED_NOC, DM_DYNAMIC_NOC };
#define NOC_MODE DM_DEDICATED_NOC
inline constexpr uint8_t noc_index = NOC_INDEX, noc_mode = NOC_MODE;

#define NOC_MAX_BURST_SIZE (::waferlab::max_transfer)
#define NOC_WORD_BYTES 32
#define NOC_L1_READ_ALIGNMENT_BYTES L1_ALIGNMENT
#define NOC_L1_WRITE_ALIGNMENT_BYTES L1_ALIGNMENT
#define NOC_DRAM_READ_ALIGNMENT_BYTES DRAM_ALIGNMENT
#define NOC_DRAM_WRITE_ALIGNMENT_BYTES L1_ALIGNMENT
#define NOC_MAX_TRANSACTION_ID 15
#define NOC_MAX_TRANSACTION_ID_COUNT 255
#define NOC_UNICAST_WRITE_VC 1
#define NOC_MULTICAST_WRITE_VC 4

#define VIRTUAL_TENSIX_START_X (::waferlab::first_virtual)
#define VIRTUAL_TENSIX_START_Y (::waferlab::first_virtual)

// A coordinate means the same on both NoCs.
#define NOC_X(x) (x)
#define NOC_Y(y) (y)
#define DYNAMIC_NOC_X(noc, x) (x)
#define DYNAMIC_NOC_Y(noc, y) (y)

namespace waferlab {

WAFERLAB_API constexpr uint64_t noc_address(uint32_t target, uint32_t address) {
    return uint64_t{target} << 32 | address;
}

WAFERLAB_API constexpr uint32_t target_at(uint32_t x, uint32_t y) {
    return target_field::x(x) | target_field::y(y);
}

}  // namespace waferlab

WAFERLAB_API uint64_t get_noc_addr(uint32_t x, uint32_t y, uint32_t address, uint8_t = noc_index) {
    return waferlab::noc_address(waferlab::target_at(x, y), address);
}

// An address of this worker.
WAFERLAB_API uint64_t get_noc_addr(uint32_t address, uint8_t = noc_index) {
    return get_noc_addr(my_x[0], my_y[0], address);
}

WAFERLAB_API uint64_t get_noc_addr_helper(uint32_t target, uint32_t address) {
    return waferlab::noc_address(target, address);
}

WAFERLAB_API uint64_t get_noc_multicast_addr(
    uint32_t start_x, uint32_t start_y, uint32_t end_x, uint32_t end_y, uint32_t address,
    uint8_t = noc_index) {
    using namespace waferlab;
    const uint32_t start = target_field::start_x(start_x) | target_field::start_y(start_y);
    return noc_address(start | target_at(end_x, end_y), address);
}

template <bool in_dram>
WAFERLAB_API uint64_t
get_noc_addr_from_bank_id(uint32_t bank, uint32_t address, uint8_t = noc_index) {
    using namespace waferlab;
    if constexpr (in_dram) {
        if (bank >= dram_banks) [[unlikely]]
            return noc_address(target_at(63, 63), address);
        return noc_address(dram_bank_target[bank], dram_bank_offset[bank] + address);
    } else {
        return get_noc_addr(
            first_virtual + bank % mesh_width, first_virtual + bank / mesh_width, address);
    }
}
