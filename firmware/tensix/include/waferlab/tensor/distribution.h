// How a tensor's pages are dealt to banks. The host's side is firmware/tensix/buffers.py.
#pragma once

#include "api/debug/assert.h"
#include "api/tensor/tensor_accessor_args.h"

namespace waferlab {

template <bool in_dram>
struct Interleaving {
    static constexpr bool is_interleaved = true, is_dram = in_dram;
    static constexpr bool tensor_shape_static = false;
};

struct PageInShard {
    uint32_t shard, page;
};

// Shapes are in pages. Where the host gave them at compile time, each loop here folds away.
template <typename Args>
struct Sharding {
    static constexpr bool is_interleaved = false, is_dram = Args::is_dram;
    static constexpr bool has_static_rank = !Args::rank_is_crta;
    static constexpr bool tensor_shape_static = !Args::tensor_shape_is_crta;
    static constexpr bool is_static =
        tensor_shape_static && !Args::shard_shape_is_crta && !Args::bank_coords_is_crta;
    static constexpr uint32_t rank_ct = Args::RankCT, num_banks_ct = Args::NumBanksCT;

    Args args;

    WAFERLAB_API constexpr uint32_t rank() const { return args.get_rank(); }
    WAFERLAB_API constexpr uint32_t num_banks() const { return args.get_num_banks(); }
    WAFERLAB_API constexpr auto tensor_shape() const { return args.tensor_shape(); }
    WAFERLAB_API constexpr auto shard_shape() const { return args.shard_shape(); }
    WAFERLAB_API constexpr uint32_t tensor_volume() const { return product(tensor_shape()); }
    WAFERLAB_API constexpr uint32_t shard_volume() const { return product(shard_shape()); }
    WAFERLAB_API constexpr uint32_t num_shards() const { return product(shard_grid()); }

    struct Grid {
        Args args;
        WAFERLAB_API constexpr uint32_t operator[](uint32_t axis) const {
            return (args.tensor_shape()[axis] - 1) / args.shard_shape()[axis] + 1;
        }
    };
    WAFERLAB_API constexpr Grid shard_grid() const { return {args}; }

    // The number of a page or a shard, from its coordinates.
    template <typename Coordinates, typename Extents>
    WAFERLAB_API constexpr uint32_t flatten(const Coordinates& at, const Extents& extents) const {
        uint32_t number = 0;
        for (uint32_t axis = 0; axis < rank(); ++axis) {
            ASSERT(static_cast<uint32_t>(at[axis]) < extents[axis]);
            number = number * extents[axis] + at[axis];
        }
        return number;
    }

    WAFERLAB_API constexpr PageInShard find(uint32_t page) const {
        ASSERT(page < tensor_volume());
        PageInShard found{};
        uint32_t shards = 1, pages = 1;
        for (uint32_t axis = rank(); axis--;) {
            const uint32_t at = axis ? page % tensor_shape()[axis] : page;
            const uint32_t side = shard_shape()[axis];
            found.shard += at / side * shards;
            found.page += at % side * pages;
            page /= tensor_shape()[axis];
            shards *= shard_grid()[axis];
            pages *= side;
        }
        return found;
    }

    // The inverse of `find`. A place where a shard overhangs the tensor has no page.
    static constexpr uint32_t no_page = UINT32_MAX;
    WAFERLAB_API constexpr uint32_t page_at(PageInShard place) const {
        uint32_t page = 0, pages = 1;
        for (uint32_t axis = rank(); axis--;) {
            const uint32_t side = shard_shape()[axis], shards = shard_grid()[axis];
            const uint32_t at = place.shard % shards * side + place.page % side;
            if (at >= tensor_shape()[axis]) return no_page;
            page += at * pages;
            pages *= tensor_shape()[axis];
            place = {place.shard / shards, place.page / side};
        }
        return page;
    }

    struct PageMapping {
        size_t bank_id, bank_page_offset;
    };
    WAFERLAB_API constexpr PageMapping map(PageInShard place) const {
        if (args.resolve_shard_contiguous()) {
            const uint32_t each = num_shards() / num_banks();
            return {place.shard / each, place.shard % each * shard_volume() + place.page};
        }
        return {place.shard % num_banks(), place.shard / num_banks() * shard_volume() + place.page};
    }

    // x is the upper byte, and y the lower. A bank of DRAM has its number as x.
    WAFERLAB_API constexpr uint16_t place_of(uint32_t bank) const {
        return args.bank_places()[bank / 2] >> bank % 2 * 16;
    }

private:
    template <typename Extents>
    WAFERLAB_API constexpr uint32_t product(const Extents& extents) const {
        uint32_t result = 1;
        for (uint32_t axis = 0; axis < rank(); ++axis) result *= extents[axis];
        return result;
    }
};

template <typename Args>
using Distribution =
    std::conditional_t<Args::is_sharded, Sharding<Args>, Interleaving<Args::is_dram>>;

}  // namespace waferlab
