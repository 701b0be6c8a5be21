// The older way to find the pages of an interleaved buffer.
#pragma once

#include "api/alignment.h"
#include "waferlab/noc_addresses.h"

namespace interleaved_addr_gen {

// How many pages lie before this one in its bank.
template <bool in_dram>
WAFERLAB_API constexpr uint32_t get_bank_offset_index(uint32_t page) {
    return page / (in_dram ? NUM_DRAM_BANKS : NUM_L1_BANKS);
}
template <bool in_dram>
WAFERLAB_API constexpr uint32_t get_bank_index(uint32_t page, uint32_t bank_offset_index) {
    return page - bank_offset_index * (in_dram ? NUM_DRAM_BANKS : NUM_L1_BANKS);
}
template <bool in_dram>
WAFERLAB_API uint32_t get_noc_xy(uint32_t bank, uint8_t noc = noc_index) {
    return get_noc_addr_from_bank_id<in_dram>(bank, 0, noc) >> 32;
}
template <bool in_dram>
WAFERLAB_API uint32_t get_bank_offset(uint32_t bank) {
    return get_noc_addr_from_bank_id<in_dram>(bank, 0);
}
template <bool in_dram>
WAFERLAB_API constexpr uint32_t get_allocator_alignment() {
    return in_dram ? DRAM_ALIGNMENT : L1_ALIGNMENT;
}
template <bool in_dram>
WAFERLAB_API constexpr uint32_t get_log_base2_of_allocator_alignment() {
    return __builtin_ctz(get_allocator_alignment<in_dram>());
}

}  // namespace interleaved_addr_gen

namespace waferlab {

template <bool in_dram>
WAFERLAB_API constexpr uint32_t aligned_page(uint32_t bytes) {
    return align_power_of_2(bytes, interleaved_addr_gen::get_allocator_alignment<in_dram>());
}

template <bool in_dram>
WAFERLAB_API uint64_t interleaved_address(uint32_t page, uint32_t page_bytes, uint32_t base) {
    const uint32_t before = interleaved_addr_gen::get_bank_offset_index<in_dram>(page);
    const uint32_t bank = interleaved_addr_gen::get_bank_index<in_dram>(page, before);
    return get_noc_addr_from_bank_id<in_dram>(
        bank, base + before * aligned_page<in_dram>(page_bytes));
}

}  // namespace waferlab

#define WAFERLAB_GENERATOR(bytes)                                                                  \
    static constexpr bool is_dram = in_dram;                                                       \
    WAFERLAB_API uint64_t get_noc_addr(uint32_t page, uint32_t offset = 0, uint8_t = noc_index)    \
        const {                                                                                    \
        return waferlab::interleaved_address<in_dram>(page, bytes, bank_base_address + offset);    \
    }

template <bool in_dram>
struct InterleavedAddrGen {
    uint32_t bank_base_address;
    uint32_t page_size;
    uint32_t aligned_page_size = waferlab::aligned_page<in_dram>(page_size);
    WAFERLAB_GENERATOR(aligned_page_size)
};

// Silicon takes a tile's size from its format here. Working kernels give the same in `page_size`.
template <bool in_dram, uint32_t tile_elements = 1024>
struct InterleavedAddrGenFast {
    uint32_t bank_base_address;
    uint32_t page_size;
    DataFormat data_format;
    WAFERLAB_GENERATOR(page_size)
};

template <bool in_dram>
struct InterleavedPow2AddrGen {
    uint32_t bank_base_address;
    uint32_t log_base_2_of_page_size;
    WAFERLAB_GENERATOR(1u << log_base_2_of_page_size)
};

template <bool in_dram>
struct InterleavedPow2AddrGenFast {
    uint32_t bank_base_address;
    uint32_t log_base_2_of_page_size;
    WAFERLAB_GENERATOR(1u << log_base_2_of_page_size)
};

#undef WAFERLAB_GENERATOR

template <typename T>
inline constexpr bool has_get_noc_addr_v = requires(T it) { it.get_noc_addr(0u, 0u, noc_index); };
template <typename T>
inline constexpr bool has_page_size_v = requires(T it) { it.page_size; };
template <typename T>
inline constexpr bool has_get_aligned_page_size_v = requires(T it) { it.get_aligned_page_size(); };
template <typename T>
inline constexpr bool has_log_base_2_of_page_size_v =
    requires(T it) { it.log_base_2_of_page_size; };
template <typename T>
inline constexpr bool has_required_addrgen_traits_v =
    has_get_noc_addr_v<T> &&
    (has_get_aligned_page_size_v<T> || has_page_size_v<T> || has_log_base_2_of_page_size_v<T>);

template <typename Generator>
    requires has_get_noc_addr_v<Generator>
WAFERLAB_API uint64_t get_noc_addr(
    uint32_t page, const Generator& generator, uint32_t offset = 0, uint8_t noc = noc_index) {
    return generator.get_noc_addr(page, offset, noc);
}

WAFERLAB_API uint64_t get_dram_noc_addr(
    uint32_t page, uint32_t page_size, uint32_t base, uint32_t offset = 0, uint8_t = noc_index) {
    return waferlab::interleaved_address<true>(page, page_size, base + offset);
}
WAFERLAB_API uint64_t get_l1_noc_addr(
    uint32_t page, uint32_t page_size, uint32_t base, uint32_t offset = 0, uint8_t = noc_index) {
    return waferlab::interleaved_address<false>(page, page_size, base + offset);
}

template <bool in_dram, uint32_t page_size>
WAFERLAB_API auto get_interleaved_addr_gen(uint32_t base) {
    return InterleavedAddrGen<in_dram>{base, page_size};
}
template <bool in_dram, bool is_power>
WAFERLAB_API auto get_interleaved_addr_gen(uint32_t base, uint32_t page_size, uint32_t log2_size) {
    return InterleavedAddrGen<in_dram>{base, is_power ? 1u << log2_size : page_size};
}
template <bool in_dram, bool is_power>
WAFERLAB_API auto get_interleaved_addr_gen(uint32_t base, uint32_t size_or_log2) {
    return get_interleaved_addr_gen<in_dram, is_power>(base, size_or_log2, size_or_log2);
}
