// Transfers of the pages of a tensor, which an accessor or an address generator finds.
#pragma once

#include "waferlab/dataflow/transfer_calls.h"

namespace waferlab {

template <typename Pages>
WAFERLAB_API uint32_t page_bytes_of(const Pages& pages) {
    if constexpr (requires { pages.get_aligned_page_size(); }) {
        return pages.get_aligned_page_size();
    } else if constexpr (requires { pages.page_size; }) {
        return pages.page_size;
    } else {
        return 1u << pages.log_base_2_of_page_size;
    }
}

template <typename Accessor>
WAFERLAB_API uint32_t shard_bytes_of(const Accessor& accessor) {
    return page_bytes_of(accessor) * accessor.dspec().shard_volume();
}

}  // namespace waferlab

template <typename Pages, bool = true>
WAFERLAB_API void noc_async_read_page(
    uint32_t page, const Pages& pages, uint32_t to, uint32_t offset = 0, uint8_t noc = noc_index) {
    noc_async_read(pages.get_noc_addr(page, offset, noc), to, waferlab::page_bytes_of(pages), noc);
}

template <typename Pages, bool = true, bool posted = false>
WAFERLAB_API void noc_async_write_page(
    uint32_t page, const Pages& pages, uint32_t from, uint32_t bytes = 0, uint32_t offset = 0,
    uint8_t noc = noc_index) {
    using namespace waferlab;
    const uint64_t to = pages.get_noc_addr(page, offset, noc);
    transfers::write(from, to, bytes ? bytes : page_bytes_of(pages), transfers::on(noc, posted));
}

template <typename Pages>
WAFERLAB_API void noc_async_read_tile(
    uint32_t page, const Pages& pages, uint32_t to, uint32_t offset = 0, uint8_t noc = noc_index) {
    noc_async_read_page(page, pages, to, offset, noc);
}

template <typename Pages>
WAFERLAB_API void noc_async_write_tile(
    uint32_t page, const Pages& pages, uint32_t from, uint8_t noc = noc_index) {
    noc_async_write_page(page, pages, from, 0, 0, noc);
}

template <typename Accessor>
WAFERLAB_API void noc_async_read_shard(
    uint32_t shard, const Accessor& accessor, uint32_t to, uint8_t noc = noc_index) {
    const uint64_t from = accessor.get_shard_noc_addr(shard, 0, noc);
    noc_async_read(from, to, waferlab::shard_bytes_of(accessor), noc);
}

template <typename Accessor, bool posted = false>
WAFERLAB_API void noc_async_write_shard(
    uint32_t shard, const Accessor& accessor, uint32_t from, uint8_t noc = noc_index) {
    using namespace waferlab;
    const uint64_t to = accessor.get_shard_noc_addr(shard, 0, noc);
    transfers::write(from, to, shard_bytes_of(accessor), transfers::on(noc, posted));
}
