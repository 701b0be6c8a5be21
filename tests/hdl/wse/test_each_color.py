"""The router and the queues have logic for each color, so what works for one is tried on all."""

from itertools import pairwise

import numpy as np
import pytest

from tests.support.directed import LOG, findings, log
from tests.support.traced import MACROS, TracedDevice, checked_device, one_pe
from waferlab.cosim.wse.reports import Faulted
from waferlab.firmware import EAST, NORTH, RAMP, SOUTH, WEST, WSE2, Program, Rect, assemble
from waferlab.firmware.wse.registers import Fault

pytestmark = pytest.mark.parametrize("color", range(WSE2.program_colors))

SQUARE = [(0, 0), (1, 0), (1, 1), (0, 1)]
SIDES = {
    (1, 0): (EAST, WEST),
    (-1, 0): (WEST, EAST),
    (0, 1): (SOUTH, NORTH),
    (0, -1): (NORTH, SOUTH),
}
COUNT = 24


def _chain(path, colors, sender, receiver, **options):
    """From the ramp of the first PE to that of the last. A PE swaps if its color is another."""
    program, rx = Program(2, 2), RAMP
    for at, (here, color) in enumerate(zip(path, colors, strict=True)):
        there = path[min(at + 1, len(path) - 1)]
        tx, arrival = SIDES.get(tuple(np.subtract(there, here)), (RAMP, None))
        swaps = {"swap_ew" if rx in (EAST, WEST) else "swap_ns": at and color != colors[at - 1]}
        program.route(color, rx, tx, Rect(*here), **swaps, **options)
        rx = arrival
    for source, pe in ((sender, path[0]), (receiver, path[-1])):
        program.place(assemble(f"{MACROS}{LOG}\nmain: {source}; finish"), Rect(*pe))
    return program


@pytest.mark.parametrize("way", ["clockwise", "back", "clockwise, swapped", "back, swapped"])
def test_it_runs_at_full_rate_once_a_jam_has_cleared(color, way):
    path = SQUARE if "clockwise" in way else SQUARE[2::-1] + SQUARE[3:]
    swaps = "swapped" in way and color ^ 1 < WSE2.program_colors
    colors = [color, color ^ swaps] * 2
    sender = f"vector vb0, numbers, {COUNT}; fabric out, vd0, {color}, 0, {COUNT}; t.mov16 vd0, vb0"
    receiver = f"""li a0, 15; 1: addi a0, a0, -1; bnez a0, 1b
        fabric in, vb0, {colors[-1]}, 0, {COUNT}; vector vd0, 0xF000, {COUNT}; t.mov16 vd0, vb0
        .input_queue 0, {colors[-1]}"""
    with TracedDevice(_chain(path, colors, sender, receiver)) as device:
        device.launch("main")
        beats = [event.cycle for event in device.traced("beat", path[-1])]
    assert [after - before for before, after in pairwise(beats)] == [1] * (COUNT - 1)


@pytest.mark.parametrize("tx", ["0", "WEST", "EAST", "SOUTH", "NORTH|RAMP"])
def test_with_nowhere_to_go_it_is_lost(color, tx):
    source = f"main: poke ROUTES + {2 * color}, %route(rx=RAMP, tx={tx}); emit {color}, 1; task.end"
    with checked_device(one_pe(MACROS + LOG + source)) as device, pytest.raises(Faulted) as caught:
        device.launch("main")
    assert (caught.value.cause, caught.value.detail) == (Fault.WAVELET_LOST, color)


def test_it_shows_as_unread_or_held(color):
    """First one wavelet waits for the engine. Then one waits in each output queue in turn."""
    wait = "nop; " * 8
    show = f"{wait} peek UNREAD; peek UNREAD + 2; peek HELD; peek HELD + 2"
    take = f"fabric in, vb0, {color}, 0, 1; vector vd0, spare, 1; t.mov32 vd0, vb0"
    source = f"""
    main:
        {show}
        poke ROUTES + {2 * color}, %route(rx=RAMP, tx=RAMP)
        emit {color}, 1; {show}; {take}
        .irp number, {", ".join(map(str, range(len(WSE2.output_queues))))}
        poke ROUTES + {2 * color}, 0
        fabric out, vd1, {color}, \\number, 1; t.mov32 vd1, a0
        {show}
        poke ROUTES + {2 * color}, %route(rx=RAMP, tx=RAMP)
        {take}
        .endr
        {show}
        finish
    """
    shown = np.uint16(findings(source, "tiled").log).view(np.uint32).reshape(-1, 2).tolist()
    bit = 1 << color
    assert shown == [[0, 0], [bit, 0], *[[0, bit]] * len(WSE2.output_queues), [0, 0]]


def test_its_commands_are_hidden_popped_and_obeyed(color):
    """The first two PEs advance their switches, and the third tears the color down."""
    commands = "op0=OP_ADVANCE, hide0=1, op1=OP_ADVANCE, hide1=1, op2=OP_TEARDOWN, hide2=1"
    program = Program(2, 2)
    pes = {
        (0, 0): f""".route {color}, RAMP, EAST, pop=POP_ALWAYS; .switch {color}, tx1=SOUTH
            emit {color}, 1; emit {color}, %control({commands}), control=1; emit {color}, 2""",
        (1, 0): f".route {color}, WEST, SOUTH|RAMP, pop=POP_ON_ADVANCE; .switch {color}, rx1=SOUTH",
        (1, 1): f".route {color}, NORTH, RAMP; .task 29, torn",
        (0, 1): f".route {color}, NORTH, RAMP",
    }
    tasks = f".data_task {color}, arrived; arrived: note a0; task.end"
    tasks += "\ntorn: peek TORN_DOWN; peek TORN_DOWN + 2; task.end"
    for pe, code in pes.items():
        program.place(assemble(f"{MACROS}{LOG}{tasks}\nmain: {code}\nfinish"), Rect(*pe))
    with checked_device(program) as device:
        device.launch("main")
        logs = [log(device, *pe) for pe in pes]
    assert logs == [[], [1], [1, 1 << color & 0xFFFF, 1 << color >> 16], [2]]
