"""Each call of the data-movement API moves the bytes that it says."""

import numpy as np
import pytest

from tests.cosim.tensix.host.programs import EVERYONE, ORIGIN, device, kernel, program, ring
from waferlab.cosim.tensix.backend import Memory
from waferlab.firmware.tensix.memory_map import semaphore_address
from waferlab.firmware.tensix.program import Role, Semaphore

BACKENDS = pytest.mark.parametrize("backend", ["model", "tiled"])
DATA, LANDING, SLOT, LONG = 0x2_0000, 0x3_0000, 64, 8192 + 96
PEER = (1, 1)
PATTERN = np.random.default_rng(0).bytes(LONG)

# Each statement copies 32 bytes from `from` to `to`, of which one is on the peer.
READS = [
    "noc_async_read(peer(from), to, 32)",
    "noc_async_read(peer(from), to, 32, 1)",
    "noc_async_read_one_packet(peer(from), to, 32)",
    "noc_async_read_one_packet_set_state(peer(0), 32);"
    "noc_async_read_one_packet_with_state(from, to)",
    "noc_async_read_one_packet_with_state_with_trid(from - 16, 16, to, 3)",
    "noc_async_read_set_state(peer(0), 1); noc_async_read_with_state(from, to, 32, 1)",
    "noc.async_read(remote, local(to - 16), 32, {.noc_x = x, .noc_y = y, .addr = from},"
    "{.offset_bytes = 16})",
    "noc.async_read(PrecomposedUnicastEndpoint{}, remote, 32, {peer(from)}, {.addr = to})",
    "noc.async_read(AllocatorBank<AllocatorBankType::L1>{}, local(to), 32, {3, from}, {})",
    "noc.async_read(AllocatorBank<AllocatorBankType::DRAM>{}, local(to), 32, {1, from}, {})",
    "noc.set_async_read_state<NocOptions::DEFAULT, 32>(remote, 32, {x, y, 0});"
    "noc.async_read_with_state<NocOptions::DEFAULT, 32>(remote, local(to), 0, {0, 0, from}, {})",
]
WRITES = [
    "noc_async_write(from, peer(to), 32)",
    "noc_async_write_one_packet<true, true>(from, peer(to), 32)",
    "noc_async_write_one_packet_with_trid(from, peer(to), 32, 5)",
    "noc_async_write_one_packet_set_state(peer(0), 32);"
    "noc_async_write_one_packet_with_state(from, to)",
    "noc_async_write_set_state(peer(0), 1); noc_async_write_with_state(from, to, 32, 1)",
    "noc_async_write_one_packet_with_trid_with_state(from, to, 32, 1)",
    "for (int i = 0; i < 32; i += 4) noc_inline_dw_write(peer(to + i), *local(from + i))",
    "noc_inline_dw_write_set_state(peer(0)); for (int i = 0; i < 32; i += 4)"
    "noc_inline_dw_write_with_state<true, true, false, false, true>(*local(from + i), to + i)",
    "Noc(1).async_write(local(from), remote, 32, {}, {x, y, to})",
    "for (uint32_t i = 0; i < 8; ++i)"
    "noc.inline_dw_write(remote, local(from)[i], {x, y, to + 4 * i})",
    "noc.set_async_write_state(remote, 0, {x, y, 0});"
    "noc.async_write_with_state(local(from), remote, 32, {}, {.addr = to})",
]
COPIER = """
#include "api/core_local_mem.h"
void kernel_main() {
    const uint32_t x = get_arg_val<uint32_t>(0), y = get_arg_val<uint32_t>(1);
    uint32_t from = get_common_arg_val<uint32_t>(0), to = get_compile_time_arg_val(0);
    const auto peer = [=](uint32_t address) { return get_noc_addr(x, y, address); };
    using local = CoreLocalMem<uint32_t>;
    Noc noc;
    UnicastEndpoint remote;
    COPIES
    const uint32_t bytes = get_named_compile_time_arg_val("long");
    noc_async_read(peer(get_common_arg_val<uint32_t>(0)), to, bytes);
    noc.async_write_zeros(local(to + bytes), 528);
    noc_async_full_barrier(0);
    noc_async_write(to, peer(to), bytes);
    noc_async_write_barrier();
    noc_async_full_barrier(1);
}
"""


@BACKENDS
def test_reads_and_writes(backend):
    copies = "".join(f"{each}; from += 32; to += {SLOT};\n" for each in READS + WRITES)
    copier = kernel(
        COPIER,
        defines={"COPIES": copies},
        compile_args=[LANDING],
        named_args={"other": 1, "long": LONG},
        runtime_args={ORIGIN: [19, 19]},
        common_args=[DATA],
    )
    here, there = Memory("l1", ORIGIN), Memory("l1", PEER)
    end = LANDING + SLOT * len(READS + WRITES)
    with device(backend) as chip:
        split = 32 * len(READS)
        chip.poke([there, Memory("dram", 1)], DATA, PATTERN)
        chip.poke([here], DATA + split, PATTERN[split:])
        chip.poke([here], end + LONG, b"\xff" * 544)
        chip.launch(program(copier))
        for index, statement in enumerate(READS + WRITES):
            landed = chip.peek(here if index < len(READS) else there, LANDING + SLOT * index, SLOT)
            assert landed == PATTERN[32 * index :][:32] + bytes(32), statement
        assert chip.peek(there, end, LONG + 16) == PATTERN + bytes(16)
        assert chip.peek(here, end + LONG, 544) == bytes(528) + b"\xff" * 16


SENDER = """
#include "api/dataflow/circular_buffer.h"
#include "api/dataflow/noc_semaphore.h"
void kernel_main() {
    Noc noc;
    Semaphore<> ready(0), arrived(1), total(2);
    CircularBuffer pages(3);
    const uint32_t first = noc_index ? 19 : 18, last = noc_index ? 18 : 19;
    for (uint32_t round = 1; round <= 5; ++round) {
        pages.reserve_back(1);
        if (get_absolute_logical_x() + get_absolute_logical_y()) {
            ready.up(noc, 18, 18, 1);
            arrived.wait(round);
        } else {
            *reinterpret_cast<volatile uint32_t*>(pages.get_write_ptr()) = 100 * round;
            ready.down(3);
            noc.async_write_multicast(
                use<CircularBuffer::AddrSelector::WRITE_PTR>(pages), pages, 16, 3, {},
                {first, first, last, last});
            arrived.set(round);
            arrived.set_multicast(noc, first, first, last, last, 3);
            total.inc_multicast(noc, first, first, last, last, round, 3);
            noc.async_writes_flushed();
        }
        pages.push_back(1);
    }
    if (noc.is_local_bank(19, 19)) {
        const uint64_t everyone = get_noc_multicast_addr(first, first, last, last, 0);
        noc_semaphore_set_multicast_loopback_src(get_semaphore(1), everyone | get_semaphore(3), 4);
    }
    noc.async_full_barrier();
}
"""
ADDER = """
#include "api/dataflow/dataflow_buffer.h"
void kernel_main() {
    DataflowBuffer pages(3);
    CoreLocalMem<uint32_t> sum(get_arg_val<uint32_t>(0));
    for (uint32_t round = 0; round < 5; ++round) {
        pages.wait_front(1);
        sum[0] += *pages.scoped_read_lock().get_ptr();
        pages.pop_front(1);
    }
    sum[1] = pages.get_total_num_entries() * 1000 + pages.get_entry_size();
    sum[2] = pages.pages_available_at_front(1) + 2 * pages.pages_reservable_at_back(2);
    sum[3] = my_x[1] * 100 + my_y[0];
}
"""


@pytest.mark.parametrize(("backend", "noc"), [("model", 0), ("model", 1), ("tiled", 1)])
def test_a_multicast_with_semaphores_feeds_each_workers_buffer(backend, noc):
    arguments = {pe: [LANDING] for pe in EVERYONE}
    pipeline = program(
        kernel(SENDER, workers=EVERYONE, noc=noc),
        kernel(ADDER, Role.WRITER, EVERYONE, runtime_args=arguments),
        buffers=[ring(0, 1, 40, [PEER]), ring(3, 2, 48, EVERYONE)],
        semaphores=[Semaphore(number=n, workers=EVERYONE, initial=7 * (n == 2)) for n in range(4)],
    )
    with device(backend) as chip:
        for launches in (1, 2):
            chip.launch(pipeline)
            for x, y in EVERYONE:
                l1 = Memory("l1", (x, y))
                found = np.frombuffer(chip.peek(l1, LANDING, 16), "<u4").tolist()
                assert found == [1500 * launches, 2048, 2, 1818 + 100 * x + y]
                semaphores = np.frombuffer(chip.peek(l1, semaphore_address(0), 64), "<u4")[::4]
                assert semaphores.tolist() == [0, 5, 22 if x or y else 7, 5]


def test_the_compute_cores_learn_of_a_page_from_the_unpack_core():
    feeder = """void kernel_main() {
        for (uint32_t page = 0; page < 40; ++page) {
            cb_reserve_back(0, 1);
            reinterpret_cast<volatile uint16_t*>(get_write_ptr(0))[3] = page;
            cb_push_back(0, 1);
        }
    }"""
    summer = """namespace NAMESPACE { void MAIN {
        auto* results = get_arg_val<uint32_t*>(0) + 2 * COMPILE_FOR_TRISC;
        for (uint32_t page = 0; page < 40; ++page) {
            cb_wait_front(tt::CBIndex::c_0, 1);
            results[0] += page * read_tile_value<uint16_t>(0, 0, 3);
            if (page == 4) results[1] = get_tile_address(0, 1);
            cb_pop_front(tt::CB::c_in0, 1);
        }
    } }"""
    compute = kernel(summer, Role.COMPUTE, runtime_args={ORIGIN: [LANDING]})
    with device() as chip:
        chip.launch(program(kernel(feeder), compute, buffers=[ring(0, 3, 32, address=DATA)]))
        found = np.frombuffer(chip.peek(Memory("l1", ORIGIN), LANDING, 24), "<u4")
        assert found.tolist() == [sum(page * page for page in range(40)), DATA + 64] * 3
        assert not chip.warnings
