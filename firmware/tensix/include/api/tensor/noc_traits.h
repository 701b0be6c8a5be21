// Lets a `Noc` read and write tensors, their shards and their pages.
#pragma once

#include "api/dataflow/noc.h"
#include "api/tensor/tensor_accessor.h"

namespace waferlab {

struct PageArguments {
    uint32_t page_id = 0, offset_bytes = 0;
    WAFERLAB_API uint64_t in(const auto& tensor) const {
        return tensor.get_noc_addr(page_id, offset_bytes, noc_index);
    }
};

struct ShardArguments {
    uint32_t shard_id = 0, offset_bytes = 0;
    WAFERLAB_API uint64_t in(const auto& view) const {
        return view.get_noc_addr(shard_id, offset_bytes, noc_index);
    }
};

struct OffsetArguments {
    uint32_t offset_bytes = 0;
    WAFERLAB_API uint64_t in(const tensor_accessor::Page& page) const {
        return page.noc_addr() + offset_bytes;
    }
};

template <typename Arguments>
struct TensorEndpoint {
    using src_args_type = Arguments;
    using dst_args_type = Arguments;

    template <Noc::AddressType type>
    WAFERLAB_API static auto src_addr(const auto& tensor, const Noc& noc, const Arguments& args) {
        const uint64_t address = args.in(tensor);
        if constexpr (type == Noc::AddressType::LOCAL_L1) {
            ASSERT(noc.is_local_addr(address));
            return static_cast<uint32_t>(address);
        } else {
            return address;
        }
    }
    template <Noc::AddressType type>
    WAFERLAB_API static auto dst_addr(const auto& tensor, const Noc& noc, const Arguments& args) {
        return src_addr<type>(tensor, noc, args);
    }
};

}  // namespace waferlab

template <typename Distribution>
struct noc_traits_t<TensorAccessor<Distribution>>
    : waferlab::TensorEndpoint<waferlab::PageArguments> {};
template <typename Accessor>
struct noc_traits_t<PageView<Accessor>> : waferlab::TensorEndpoint<waferlab::PageArguments> {};
template <>
struct noc_traits_t<AbstractTensorAccessorWrapper>
    : waferlab::TensorEndpoint<waferlab::PageArguments> {};
template <typename Accessor>
struct noc_traits_t<ShardView<Accessor>> : waferlab::TensorEndpoint<waferlab::ShardArguments> {};
template <>
struct noc_traits_t<tensor_accessor::Page> : waferlab::TensorEndpoint<waferlab::OffsetArguments> {};
