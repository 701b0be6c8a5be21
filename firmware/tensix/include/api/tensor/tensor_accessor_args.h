// The arguments in which a host says how a tensor lies in memory.
//
// They are: flags, the aligned size of a page and, for a sharded tensor, its rank, the number of
// banks, the tensor's and a shard's shape in pages, and the banks' coordinates, two to a word.
// Each is a compile-time argument, unless a flag moves it to the common runtime arguments.
#pragma once

#include "waferlab/arguments.h"

namespace tensor_accessor {
inline constexpr size_t UNKNOWN = SIZE_MAX;
}

namespace waferlab {

// One field of those arguments. In each of the two lists, it starts where the last one ended.
template <bool at_runtime, uint32_t first, uint32_t fixed_count>
struct AccessorField {
    static constexpr uint32_t next = first + (at_runtime ? 0 : fixed_count);
    uint32_t first_common, count;

    WAFERLAB_API constexpr uint32_t size() const { return count; }
    WAFERLAB_API constexpr uint32_t next_common() const {
        return first_common + (at_runtime ? count : 0);
    }
    WAFERLAB_API constexpr uint32_t operator[](uint32_t index) const {
        if constexpr (at_runtime) {
            return get_common_arg_val<uint32_t>(first_common + index);
        } else {
            return compile_args[first + index];
        }
    }
};

}  // namespace waferlab

template <size_t first, size_t first_common = tensor_accessor::UNKNOWN>
struct TensorAccessorArgs {
private:
    static constexpr uint32_t flags = get_compile_time_arg_val(first);
    static constexpr uint32_t contiguous_flag = 1u << 31;  // in the number of banks

    template <bool present, uint32_t index>
    static constexpr uint32_t fixed = get_compile_time_arg_val(present ? index : first) * present;

public:
    static constexpr bool is_sharded = flags & 1, is_dram = flags & 2;
    static constexpr bool rank_is_crta = is_sharded && flags & 4;
    static constexpr bool num_banks_is_crta = is_sharded && flags & 8;
    static constexpr bool tensor_shape_is_crta = is_sharded && flags & 16;
    static constexpr bool shard_shape_is_crta = is_sharded && flags & 32;
    static constexpr bool bank_coords_is_crta = is_sharded && flags & 64;
    static constexpr bool page_size_is_crta = flags & 128;

private:
    using PageSize = waferlab::AccessorField<page_size_is_crta, first + 1, 1>;
    using Rank = waferlab::AccessorField<rank_is_crta, PageSize::next, is_sharded>;
    using Banks = waferlab::AccessorField<num_banks_is_crta, Rank::next, is_sharded>;

public:
    static constexpr uint32_t AlignedPageSize = fixed<!page_size_is_crta, first + 1>;
    static constexpr uint32_t RankCT = fixed<is_sharded && !rank_is_crta, PageSize::next>;
    static constexpr uint32_t NumBanksCT =
        fixed<is_sharded && !num_banks_is_crta, Rank::next> & ~contiguous_flag;

private:
    using TensorShape = waferlab::AccessorField<tensor_shape_is_crta, Banks::next, RankCT>;
    using ShardShape = waferlab::AccessorField<shard_shape_is_crta, TensorShape::next, RankCT>;
    using Places =
        waferlab::AccessorField<bank_coords_is_crta, ShardShape::next, (NumBanksCT + 1) / 2>;
    static_assert(
        Places::next <= waferlab::compile_args.size(),
        "the compile-time arguments hold no TensorAccessorArgs at this offset");

    uint32_t given_common = 0;

    WAFERLAB_API constexpr PageSize page_size() const { return {crta_offset(), 1}; }
    WAFERLAB_API constexpr Rank rank() const { return {page_size().next_common(), is_sharded}; }
    WAFERLAB_API constexpr Banks banks() const { return {rank().next_common(), is_sharded}; }

public:
    WAFERLAB_API constexpr TensorAccessorArgs() {}
    WAFERLAB_API constexpr explicit TensorAccessorArgs(uint32_t common) : given_common(common) {}

    WAFERLAB_API constexpr uint32_t crta_offset() const {
        return first_common == tensor_accessor::UNKNOWN ? given_common : first_common;
    }
    WAFERLAB_API constexpr uint32_t get_aligned_page_size() const { return page_size()[0]; }
    WAFERLAB_API constexpr uint32_t get_rank() const { return is_sharded ? rank()[0] : 0; }
    WAFERLAB_API constexpr uint32_t get_num_banks() const {
        return is_sharded ? banks()[0] & ~contiguous_flag : 0;
    }
    WAFERLAB_API constexpr bool resolve_shard_contiguous() const {
        return is_sharded && banks()[0] & contiguous_flag;
    }
    WAFERLAB_API constexpr TensorShape tensor_shape() const {
        return {banks().next_common(), get_rank()};
    }
    WAFERLAB_API constexpr ShardShape shard_shape() const {
        return {tensor_shape().next_common(), get_rank()};
    }
    WAFERLAB_API constexpr Places bank_places() const {
        return {shard_shape().next_common(), (get_num_banks() + 1) / 2};
    }

    WAFERLAB_API static constexpr uint32_t next_compile_time_args_offset() { return Places::next; }
    WAFERLAB_API static constexpr uint32_t num_compile_time_args() { return Places::next - first; }
    WAFERLAB_API constexpr uint32_t next_common_runtime_args_offset() const {
        return bank_places().next_common();
    }
    WAFERLAB_API constexpr uint32_t num_common_runtime_args() const {
        return next_common_runtime_args_offset() - crta_offset();
    }
};

// The arguments of several tensors, which follow one another.
template <uint32_t tensors, uint32_t first>
WAFERLAB_API constexpr auto make_tensor_accessor_args_tuple() {
    if constexpr (tensors == 0) {
        return std::tuple<>();
    } else {
        constexpr uint32_t next = TensorAccessorArgs<first>::next_compile_time_args_offset();
        return std::tuple_cat(
            std::tuple(TensorAccessorArgs<first>()),
            make_tensor_accessor_args_tuple<tensors - 1, next>());
    }
}
