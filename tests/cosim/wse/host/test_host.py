"""Loading, the cache, event counts and switched streams, on the model and on the RTL."""

import numpy as np
import pytest

from waferlab.cosim import Device, Stalled
from waferlab.firmware import EAST, NORTH, RAMP, SOUTH, WEST, Program, Rect, assemble
from waferlab.firmware.wse.registers import RANDOM, SWITCHES

SOURCE = """
main:   la t0, cached; li t1, 4; dsr.mem va0, t0, t1
        la t0, plain; dsr.mem vb0, t0, t1
        li a0, 0x40000000; t.fmacs va0, va0, vb0, a0
        host.done; task.end
stuck:  li t0, 3; li t1, 1; dsr.in vb0, t0, t1; t.mov32 va0, vb0; host.done; task.end
        .data
plain:  .float 1, 2, 3, 4
        .cache
first:  .zero 1
odd:    .zero 3
cached: .zero 16
"""

on_both = pytest.mark.parametrize("backend", ["model", "tiled"])


@pytest.fixture
def program():
    program = Program(3, 2)
    program.place(assemble(SOURCE))
    return program


@on_both
def test_symbols_in_the_cache_are_copied_like_any_other(program, backend):
    start = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    with Device(program, backend=backend) as device:
        device.write("cached", start)
        device.write("odd", np.uint8([7, 8, 9]))
        device.launch("main")
        assert device.read("cached", np.float32).tolist() == (start + np.r_[2:10:2]).tolist()
        assert device.read("odd", np.uint8)[1, 2].tolist() == [7, 8, 9]
        assert not device.read("first", np.uint8).any()


@on_both
@pytest.mark.parametrize("back_door", [True, False])
def test_loading_can_clear_a_register_that_is_not_zero_at_reset(backend, back_door):
    reads = "".join(
        f"li t0, {address}; lhu t1, 0(t0); sh t1, seen + {2 * index}, t0\n"
        for index, address in enumerate([SWITCHES.at(0), RANDOM.at(0), RANDOM.at(1)])
    )
    source = f"main: {reads} host.done; task.end; .data; seen: .zero 6"
    program = Program(3, 2)
    program.place(assemble(source))
    program.place(assemble(f"{source}; .section .config; .half RANDOM, 0"), Rect(1, 1))
    program.switch(0, Rect(1, 1), tx1=WEST, tx2=WEST, tx3=WEST)
    with Device(program, backend=backend, back_door=back_door) as device:
        device.launch("main")
        assert device.read("seen", np.uint16)[1, 1:].tolist() == [
            [0, 0, 0xDEAC],
            [0x555, 0xBEED, 0xDEAC],
        ]


@on_both
def test_events_count_the_program_and_not_the_host(program, backend):
    with Device(program, backend=backend, back_door=False) as device:
        idle = {name: set(counts.ravel()) for name, counts in device.events().items()}
        assert idle.pop("awake_cycles") == {1 if backend == "tiled" else 0}  # reset writes sp
        assert all(counts == {0} for counts in idle.values())
        device.launch("main", Rect(1, 0), wait=False)
        events, cycles = device.events(), device.cycles
        assert events["instructions"].tolist() == [[0, 11, 0], [0, 0, 0]]
        assert events["multiply_adds"].tolist() == [[0, 4, 0], [0, 0, 0]]
        assert (events["sram_accesses"][0, 1] > 11) == (backend == "tiled")
        np.testing.assert_equal(device.events(), events)
        assert device.cycles == cycles


def test_reading_events_after_a_stall_adds_no_cycles(program):
    program.stream_in(3)
    with Device(program) as device:
        device.launch("main")
        with pytest.raises(Stalled):
            device.launch("stuck")
        cycles = device.cycles
        assert device.events()["stalled_cycles"].all()
        assert device.cycles == cycles
        device.send(3, np.int32([1]))
        assert device.wait()


@on_both
def test_streams_follow_swaps_and_switches_at_the_edges(backend):
    program = Program(3, 2)
    corner = Rect(2, 0)
    program.route(1, NORTH, RAMP, corner, swap_ns=True)
    program.switch(1, corner, tx1=EAST, position=1)
    program.stream_out(1, corner)
    program.route(2, RAMP, RAMP, Rect(0, 1))
    program.switch(2, Rect(0, 1), rx1=SOUTH)
    program.stream_in(2, Rect(0, 1))
    program.stream_out(2, Rect(0, 1))
    with Device(program, backend=backend) as device:
        device.send(0, np.int32([4, 5]))
        assert device.receive(1, np.int32, 2, corner).tolist() == [[[4, 5]]]
        device.send(2, np.int32([6]))
        assert device.receive(2, np.int32, 1, Rect(0, 1)).item() == 6
