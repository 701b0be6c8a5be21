// `TensorAccessor` gives the NoC address of each page of a tensor, however that lies in memory.
#pragma once

#include "api/tensor/page.h"
#include "api/tensor/tensor_accessor_args.h"
#include "waferlab/tensor/address_generators.h"
#include "waferlab/tensor/distribution.h"

namespace waferlab {

template <typename T>
concept Coordinates = requires(T it) { it[0]; };

}  // namespace waferlab

template <typename Distribution>
struct TensorAccessor {
    using DSpec = Distribution;
    using PageMapping = typename DSpec::PageMapping;
    static constexpr bool is_dram = DSpec::is_dram;

    template <size_t first, size_t common>
    WAFERLAB_API TensorAccessor(const TensorAccessorArgs<first, common>& args, size_t address) :
        TensorAccessor(args, address, args.get_aligned_page_size()) {}
    template <size_t first, size_t common>
    WAFERLAB_API TensorAccessor(
        const TensorAccessorArgs<first, common>& args, size_t address, uint32_t page_size) :
        sharding{args}, base(address), page_bytes(page_size) {}

    // A kernel may use a static one in a constant expression.
    WAFERLAB_API constexpr const DSpec& dspec() const {
        if constexpr (DSpec::is_static) {
            return fixed;
        } else {
            return sharding;
        }
    }
    WAFERLAB_API uint32_t get_bank_base_address() const { return base; }
    WAFERLAB_API uint32_t get_aligned_page_size() const { return page_bytes; }

    WAFERLAB_API PageMapping get_bank_and_offset(uint32_t page) const {
        return dspec().map(dspec().find(page));
    }
    WAFERLAB_API PageMapping get_bank_and_offset(const waferlab::Coordinates auto& page) const {
        return get_bank_and_offset(dspec().flatten(page, dspec().tensor_shape()));
    }

    WAFERLAB_API uint64_t get_noc_addr(
        uint32_t page, uint32_t offset = 0, uint8_t = noc_index) const {
        return address_of(get_bank_and_offset(page), offset);
    }
    WAFERLAB_API uint64_t get_noc_addr(
        const waferlab::Coordinates auto& page, uint32_t offset = 0, uint8_t = noc_index) const {
        return address_of(get_bank_and_offset(page), offset);
    }
    WAFERLAB_API uint64_t get_shard_noc_addr(
        uint32_t shard, uint32_t offset = 0, uint8_t = noc_index) const {
        return address_of(dspec().map({shard, 0}), offset);
    }
    WAFERLAB_API uint64_t get_shard_noc_addr(
        const waferlab::Coordinates auto& shard, uint32_t offset = 0, uint8_t = noc_index) const {
        return get_shard_noc_addr(dspec().flatten(shard, dspec().shard_grid()), offset);
    }

    WAFERLAB_API bool is_local_addr(uint64_t address, uint8_t = noc_index) const {
        return address >> 32 == ::get_noc_addr(0) >> 32;
    }
    WAFERLAB_API bool is_local_bank(uint32_t x, uint32_t y, uint8_t = noc_index) const {
        return is_local_addr(::get_noc_addr(x, y, 0));
    }
    WAFERLAB_API bool is_local_page(uint32_t page, uint8_t = noc_index) const {
        return is_local_addr(get_noc_addr(page));
    }
    WAFERLAB_API bool is_local_shard(uint32_t shard, uint8_t = noc_index) const {
        return is_local_addr(get_shard_noc_addr(shard));
    }

    // For both ranges, an end of 0 stands for the end of all.
    WAFERLAB_API waferlab::PageRange<waferlab::TensorPages<TensorAccessor>> pages(
        uint32_t start = 0, uint32_t end = 0, uint8_t = noc_index) const {
        return {{this}, start, end ? end : dspec().tensor_volume()};
    }
    WAFERLAB_API waferlab::PageRange<waferlab::ShardPages<TensorAccessor>> shard_pages(
        uint32_t shard, uint32_t start = 0, uint32_t end = 0, uint8_t = noc_index) const {
        return {{this, shard}, start, end ? end : dspec().shard_volume()};
    }

private:
    static constexpr DSpec fixed{};
    DSpec sharding;
    uint32_t base, page_bytes;

    WAFERLAB_API uint64_t address_of(PageMapping page, uint32_t offset) const {
        const uint32_t place = dspec().place_of(page.bank_id);
        const uint32_t address = base + page.bank_page_offset * page_bytes + offset;
        return is_dram ? get_noc_addr_from_bank_id<true>(place >> 8, address)
                       : ::get_noc_addr(place >> 8, place & 0xFF, address);
    }
};

template <bool in_dram>
struct TensorAccessor<waferlab::Interleaving<in_dram>> : InterleavedAddrGen<in_dram> {
    using DSpec = waferlab::Interleaving<in_dram>;

    template <size_t first, size_t common>
    WAFERLAB_API TensorAccessor(const TensorAccessorArgs<first, common>& args, size_t address) :
        TensorAccessor(args, address, args.get_aligned_page_size()) {}
    WAFERLAB_API TensorAccessor(const auto&, size_t address, uint32_t page_size) :
        InterleavedAddrGen<in_dram>{static_cast<uint32_t>(address), page_size} {}

    WAFERLAB_API uint32_t get_bank_base_address() const { return this->bank_base_address; }
    // As on silicon, a size that the kernel gave comes back as it was.
    WAFERLAB_API uint32_t get_aligned_page_size() const { return this->page_size; }

    WAFERLAB_API waferlab::PageRange<waferlab::TensorPages<TensorAccessor>> pages(
        uint32_t start, uint32_t end, uint8_t = noc_index) const {
        return {{this}, start, end};
    }

    // Kernels that serve both layouts name these in branches that an interleaved tensor discards.
#define WAFERLAB_NEEDS_SHARDS \
    { static_assert(!DSpec::is_interleaved, "this call needs a sharded tensor"); }
    waferlab::PageRange<waferlab::TensorPages<TensorAccessor>> shard_pages(auto...) const
        WAFERLAB_NEEDS_SHARDS
    bool is_local_addr(auto...) const WAFERLAB_NEEDS_SHARDS
    bool is_local_bank(auto...) const WAFERLAB_NEEDS_SHARDS
    bool is_local_page(auto...) const WAFERLAB_NEEDS_SHARDS
    bool is_local_shard(auto...) const WAFERLAB_NEEDS_SHARDS
#undef WAFERLAB_NEEDS_SHARDS
};

template <size_t first, size_t common, typename... Rest>
TensorAccessor(const TensorAccessorArgs<first, common>&, Rest...)
    -> TensorAccessor<waferlab::Distribution<TensorAccessorArgs<first, common>>>;
template <bool in_dram, typename... Rest>
TensorAccessor(waferlab::Interleaving<in_dram>, Rest...)
    -> TensorAccessor<waferlab::Interleaving<in_dram>>;

namespace tensor_accessor {
template <bool in_dram>
WAFERLAB_API constexpr waferlab::Interleaving<in_dram> make_interleaved_dspec() {
    return {};
}
}  // namespace tensor_accessor

// The tensors' addresses are runtime arguments, which follow one another.
template <typename... Args>
WAFERLAB_API auto make_tensor_accessor_tuple(
    const std::tuple<Args...>& args, uint32_t first_address) {
    return [&]<size_t... index>(std::index_sequence<index...>) WAFERLAB_LAMBDA {
        return std::make_tuple(
            TensorAccessor(std::get<index>(args), get_arg_val<uint32_t>(first_address + index))...);
    }(std::index_sequence_for<Args...>());
}

// Lets accessors of different types share an array. The accessor must outlive it.
class AbstractTensorAccessorWrapper {
    const void* accessor = nullptr;
    uint64_t (*address_of)(const void*, uint32_t, uint32_t) = nullptr;

public:
    AbstractTensorAccessorWrapper() = default;
    template <typename Accessor>
    WAFERLAB_API AbstractTensorAccessorWrapper(const Accessor& wrapped) :
        accessor(&wrapped),
        address_of([](const void* it, uint32_t page, uint32_t offset) WAFERLAB_LAMBDA {
            return static_cast<const Accessor*>(it)->get_noc_addr(page, offset);
        }) {}

    WAFERLAB_API uint64_t get_noc_addr(
        uint32_t page, uint32_t offset = 0, uint8_t = noc_index) const {
        return address_of(accessor, page, offset);
    }
};

template <typename... Accessors>
WAFERLAB_API auto make_abstract_tensor_accessor_wrappers(
    const std::tuple<Accessors...>& accessors) {
    using Wrappers = std::array<AbstractTensorAccessorWrapper, sizeof...(Accessors)>;
    return std::apply(
        [](const auto&... each) WAFERLAB_LAMBDA { return Wrappers{each...}; }, accessors);
}

// These two say whether the number that a `Noc` is given counts pages or shards.
template <typename Accessor>
struct PageView {
    const Accessor& accessor;
    WAFERLAB_API explicit PageView(const Accessor& viewed) : accessor(viewed) {}
    WAFERLAB_API uint64_t get_noc_addr(uint32_t page, uint32_t offset, uint8_t noc) const {
        return accessor.get_noc_addr(page, offset, noc);
    }
};

template <typename Accessor>
struct ShardView {
    const Accessor& accessor;
    WAFERLAB_API explicit ShardView(const Accessor& viewed) : accessor(viewed) {}
    WAFERLAB_API bool is_local_shard(uint32_t shard, uint8_t noc) const {
        return accessor.is_local_shard(shard, noc);
    }
    WAFERLAB_API uint64_t get_noc_addr(uint32_t shard, uint32_t offset, uint8_t noc) const {
        return accessor.get_shard_noc_addr(shard, offset, noc);
    }
};
