// The sources and destinations of a `Noc` that are given by coordinates, or by a bank.
#pragma once

#include "api/dataflow/noc.h"

struct UnicastEndpoint {
    WAFERLAB_API uint64_t
    get_noc_unicast_addr(uint32_t x, uint32_t y, uint32_t address, uint8_t) const {
        return get_noc_addr(x, y, address);
    }
};

struct PrecomposedUnicastEndpoint {};

struct MulticastEndpoint {
    WAFERLAB_API uint64_t get_noc_multicast_addr(
        uint32_t start_x, uint32_t start_y, uint32_t end_x, uint32_t end_y, uint32_t address,
        uint8_t) const {
        return ::get_noc_multicast_addr(start_x, start_y, end_x, end_y, address);
    }
};

enum class AllocatorBankType { L1, DRAM };

template <AllocatorBankType type>
struct AllocatorBank {
    WAFERLAB_API uint64_t
    get_noc_addr_from_bank_id(uint32_t bank, uint32_t address, uint8_t) const {
        return ::get_noc_addr_from_bank_id<type == AllocatorBankType::DRAM>(bank, address);
    }
};

namespace waferlab {

// The traits of an endpoint whose arguments say it all. A local address is a remote one's low word.
template <typename Where>
struct AddressedEndpoint {
    using src_args_type = Where;
    using dst_args_type = Where;

    template <Noc::AddressType>
    WAFERLAB_API static uint64_t src_addr(const auto&, const Noc&, const Where& where) {
        return where.address();
    }
    template <Noc::AddressType>
    WAFERLAB_API static uint64_t dst_addr(const auto&, const Noc&, const Where& where) {
        return where.address();
    }
};

struct AtPlace {
    uint32_t noc_x{}, noc_y{}, addr{};
    WAFERLAB_API uint64_t address() const { return get_noc_addr(noc_x, noc_y, addr); }
};

struct AtAddress {
    uint64_t noc_addr{};
    WAFERLAB_API uint64_t address() const { return noc_addr; }
};

template <bool in_dram>
struct InBank {
    uint32_t bank_id{}, addr{};
    WAFERLAB_API uint64_t address() const {
        return get_noc_addr_from_bank_id<in_dram>(bank_id, addr);
    }
};

}  // namespace waferlab

template <>
struct noc_traits_t<UnicastEndpoint> : waferlab::AddressedEndpoint<waferlab::AtPlace> {};
template <>
struct noc_traits_t<PrecomposedUnicastEndpoint> : waferlab::AddressedEndpoint<waferlab::AtAddress> {
};
template <AllocatorBankType type>
struct noc_traits_t<AllocatorBank<type>>
    : waferlab::AddressedEndpoint<waferlab::InBank<type == AllocatorBankType::DRAM>> {};

template <>
struct noc_traits_t<MulticastEndpoint> {
    struct dst_args_mcast_type {
        uint32_t noc_x_start{}, noc_y_start{}, noc_x_end{}, noc_y_end{}, addr{};
    };

    template <Noc::AddressType>
    WAFERLAB_API static uint64_t dst_addr_mcast(
        const MulticastEndpoint&, const Noc&, const dst_args_mcast_type& to) {
        return get_noc_multicast_addr(
            to.noc_x_start, to.noc_y_start, to.noc_x_end, to.noc_y_end, to.addr);
    }
};
