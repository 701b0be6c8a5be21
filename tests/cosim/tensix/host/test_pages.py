"""Pages that are smaller than a tile, or no whole words of L1, as a compute kernel meets them."""

import pytest

from tests.cosim.tensix.host.programs import ORIGIN, device, kernel, program, ring
from waferlab.cosim.run.failures import Faulted
from waferlab.cosim.tensix.backend import Memory
from waferlab.firmware.tensix.formats import DataFormat
from waferlab.firmware.tensix.memory_map import RESERVED_BYTES
from waferlab.firmware.tensix.program import Role

BF16 = DataFormat.Float16_b
COUNTER = """void kernel_main() {
    for (uint32_t page = 0; page < 8; ++page) {
        cb_reserve_back(0, 1);
        *reinterpret_cast<uint32_t*>(get_write_ptr(0)) = 10 + page;
        cb_push_back(0, 1);
    }
}"""
LOOKER = """void kernel_main() {
    const uint32_t step = get_arg_val<uint32_t>(0), page = get_arg_val<uint32_t>(1);
    for (uint32_t done = 0; done < 8; done += step) {
        cb_wait_front(0, step);
        if (page < step) ASSERT(read_tile_value(0, page, 0) == 10 + done + page);
        cb_pop_front(0, step);
    }
}"""
COPIER = """#include "api/compute/tile_move_copy.h"
void kernel_main() {
    acquire_dst();
    copy_tile(0, 0, 0);
    cb_pop_front(0, 0);
    pack_tile(0, 1);
    release_dst();
}"""


def looking(step, page):
    looker = kernel(LOOKER, Role.COMPUTE, runtime_args={ORIGIN: [step, page]})
    return program(kernel(COUNTER), looker, buffers=[ring(0, 4, 20)])


def copying(*buffers):
    return program(kernel(COPIER, Role.COMPUTE), buffers=buffers)


@pytest.mark.parametrize(("step", "page"), [(4, 0), (1, 9)])
def test_uneven_pages_may_be_counted_and_the_first_may_be_read(step, page):
    with device() as chip:
        assert chip.launch(looking(step, page)) is None


@pytest.mark.parametrize(("step", "page"), [(1, 0), (4, 1)])
def test_a_compute_core_cannot_find_a_later_uneven_page(step, page):
    message = r"BAD_FORMAT(?s:.*)compute.cpp:5.*\n  Its pages have 20 bytes.*multiple of 16"
    with device() as chip, pytest.raises(Faulted, match=message):
        chip.launch(looking(step, page))


def test_a_tile_may_spill_from_a_small_page_into_unused_memory():
    tile, l1 = bytes([0x80, 0x3F] * 1024), Memory("l1", ORIGIN)
    with device() as chip:
        chip.poke([l1], RESERVED_BYTES, tile)
        chip.launch(copying(ring(0, 1, 2048, kind=BF16), ring(1, 1, 256, kind=BF16)))
        assert chip.peek(l1, RESERVED_BYTES + 2048, 256) == tile[:256]


@pytest.mark.parametrize("behind", ["buffer", "tensor"])
def test_it_may_not_spill_into_anything_else(behind):
    buffers = [ring(0, 1, 2048, kind=BF16), ring(1, 1, 256, kind=BF16)]
    launch = copying(*buffers[:: -1 if behind == "buffer" else 1])
    message = r"POINTER_OVERRUN(?s:.*)Its pages have 256 bytes, and a Float16_b tile takes 2,048"
    with device() as chip, pytest.raises(Faulted, match=message):
        chip.launch(launch, l1_end=RESERVED_BYTES + 4064 if behind == "tensor" else None)


def test_calls_that_follow_a_certain_fault_are_not_called_idle():
    with device() as chip, pytest.raises(Faulted, match="Its format is UInt8"):
        chip.launch(copying(ring(0, 1, 1024, kind=DataFormat.UInt8), ring(1, 1, 2048, kind=BF16)))
    assert not chip.warnings
