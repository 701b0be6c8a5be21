"""A kernel's accessors must find each page where the host put it."""

import numpy as np

from waferlab.firmware.tensix.flits import TARGET

KERNEL = r"""
#include "api/tensor/noc_traits.h"

uint32_t* cursor;
void note(uint64_t value) { *cursor++ = value, *cursor++ = value >> 32; }

void note_pages(const auto& accessor, uint32_t count) {
    for (uint32_t page = 0; page < count; ++page) note(get_noc_addr(page, accessor, 4) - 4);
}

void kernel_main() {
    cursor = reinterpret_cast<uint32_t*>(get_arg_val<uint32_t>(4));
    constexpr auto args = make_tensor_accessor_args_tuple<4, 1>();
    const auto all = make_tensor_accessor_tuple(args, 0);
    for (const auto& each : make_abstract_tensor_accessor_wrappers(all)) note_pages(each, 15);

    const auto& blocks = std::get<2>(all);
    for (const auto& page : blocks.pages(13)) note(page.noc_addr());
    for (const auto& page : std::get<0>(all).pages(2, 4)) note(page.noc_addr());
    for (const auto& page : blocks.shard_pages(2)) note(page.page_id()), note(page.noc_addr());
    note(blocks.get_noc_addr(std::array{2, 4}));
    note(blocks.get_shard_noc_addr(std::array{1, 0}));
    note(blocks.is_local_page(0) + 2 * blocks.is_local_shard(1));

    constexpr uint32_t next = std::get<3>(args).next_compile_time_args_offset();
    constexpr auto late = TensorAccessorArgs<next, 1>();
    note_pages(TensorAccessor(late, get_arg_val<uint32_t>(2)), 15);
    note(late.next_compile_time_args_offset() - next), note(late.next_common_runtime_args_offset());

    const uint32_t dram = get_arg_val<uint32_t>(0), l1 = get_arg_val<uint32_t>(1);
    note_pages(InterleavedAddrGen<true>{.bank_base_address = dram, .page_size = 40}, 15);
    note_pages(InterleavedPow2AddrGen<true>{dram, 6}, 15);
    note_pages(InterleavedAddrGenFast<false>{l1, 2048, DataFormat::Float16_b}, 15);
}
"""


def test_every_accessor_agrees_with_the_host(ttnn, device):
    def sharded(layout, kind, grid, shard):
        cores = ttnn.CoreRangeSet([ttnn.CoreRange((0, 0), grid)])
        spec = ttnn.ShardSpec(cores, shard, ttnn.ShardOrientation.ROW_MAJOR)
        return ttnn.MemoryConfig(ttnn.TensorMemoryLayout[layout], ttnn.BufferType[kind], spec)

    def where(tensor, page):
        bank, address = tensor.buffer.locate(page)
        plan = device.floorplan
        (x, y), offset = plan.bank(bank) if isinstance(bank, int) else (plan.virtual(bank), 0)
        return TARGET.pack(x=x, y=y) << 32 | offset + address

    def pages(tensor):
        return [where(tensor, page) for page in range(15)]

    configs = (
        ttnn.L1_MEMORY_CONFIG,
        sharded("BLOCK_SHARDED", "L1", (2, 1), (64, 64)),
        sharded("WIDTH_SHARDED", "DRAM", (1, 0), (96, 96)),
    )
    rows = ttnn.empty((15, 20), device=device)
    tiles, blocks, bands = (
        ttnn.empty((96, 160), layout=ttnn.TILE_LAYOUT, device=device, memory_config=each)
        for each in configs
    )
    tensors = [rows, tiles, blocks, bands]
    args = [ttnn.TensorAccessorArgs(each).get_compile_time_args() for each in tensors]
    flags, page_bytes, *rest = args[2]
    wanted = [address for each in tensors for address in pages(each)]
    wanted += [*pages(blocks)[13:], *pages(rows)[2:4], 4, where(blocks, 4), 9, where(blocks, 9)]
    wanted += [where(blocks, 14), where(blocks, 10), 1]
    wanted += [*pages(blocks), 2, 1 + len(rest), *pages(rows), *pages(rows), *pages(tiles)]

    notes = ttnn.zeros((1, 2 * len(wanted)), ttnn.uint32, None, device, ttnn.L1_MEMORY_CONFIG)
    kernel = ttnn.KernelDescriptor(
        kernel_source=KERNEL,
        source_type=ttnn.KernelDescriptor.SourceType.SOURCE_CODE,
        core_ranges=ttnn.CoreRangeSet([ttnn.CoreRange((0, 0), (0, 0))]),
        compile_time_args=[99, *np.concatenate(args), flags | 0b111_1100, page_bytes],
        runtime_args=[[[each.buffer_address() for each in (*tensors, notes)]]],
        common_runtime_args=[99, *rest],
        config=ttnn.ReaderConfigDescriptor(),
    )
    ttnn.generic_op([*tensors, notes], ttnn.ProgramDescriptor([kernel]))
    assert notes.to_numpy().view("<u8").ravel().tolist() == wanted
