"""The router and the queues have logic for each color, so what works for one is tried on all."""

from itertools import groupby, pairwise

import numpy as np
import pytest

from tests.support.directed import LOG, findings, log
from tests.support.traced import MACROS, TracedDevice, checked_device, one_pe
from waferlab.cosim.run.failures import Faulted
from waferlab.firmware import EAST, NORTH, RAMP, SOUTH, WEST, WSE2, Program, Rect, assemble
from waferlab.firmware.wse.fabric import Direction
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


@pytest.mark.parametrize("tx", ["0", "WEST", "EAST", "SOUTH", "NORTH|EAST"])
def test_with_nowhere_to_go_it_is_lost(color, tx):
    source = f"main: poke ROUTES + {2 * color}, %route(rx=RAMP, tx={tx}); emit {color}, 1; task.end"
    with checked_device(one_pe(MACROS + LOG + source)) as device, pytest.raises(Faulted) as caught:
        device.launch("main")
    assert (caught.value.cause, caught.value.detail) == (Fault.WAVELET_LOST, color)


def test_a_multicast_passes_over_an_edge(color):
    source = f"""
    .route {color}, RAMP, NORTH|RAMP
    main:
        emit {color}, 7
        fabric in, vb0, {color}, 0, 1
        vector vd0, buffer, 1
        t.mov32 vd0, vb0
        finish
    """
    assert findings(source, "tiled").words == [7]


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


@pytest.mark.slow
@pytest.mark.parametrize("place", range(WSE2.input_queues[0]))
def test_a_control_wavelet_keeps_its_place_in_a_full_queue(color, place):
    words = list(range(1, WSE2.input_queues[0] + 1))
    words[place] |= 40 << 16
    source = f"""
    .route {color}, RAMP, RAMP; .input_queue 0, {color}; .blocked {color}
    .data_task {color}, arrived; .control_task 40, controlled
    main:
        {"; ".join(f"emit {color}, {each}, control={int(each > 0xFFFF)}" for each in words)}
        {"nop; " * 8} task.unblock {color}
        finish
    controlled: not a0, a0
    arrived: note a0; task.end
    """
    words[place] ^= 0xFFFF_FFFF
    assert findings(source, "tiled").log == words


def test_a_closed_filter_discards_though_the_queue_is_full(color):
    """With no filter on, the third wavelet waits in the router. Each filter in turn clears it."""
    held = f"{'nop; ' * 8} peek HELD + {color // 16 * 2}"
    source = f"""
    .route {color}, RAMP, RAMP
    main:
        emit {color}, 1; emit {color}, 2
        .irp number, {", ".join(map(str, range(WSE2.filters)))}
        emit {color}, 3; {held}
        poke FILTER_COUNT + 2 * \\number, 1
        poke FILTER + 2 * \\number, %filter(color={color}, kind=KIND_COUNTER); {held}
        poke FILTER + 2 * \\number, 0
        .endr
        finish
    """
    assert findings(source, "tiled").log == [1 << color % 16, 0] * WSE2.filters


def _leaving_the_centre(senders, tx):
    """The (color, rx) of each wavelet, as all `senders` crowd through the centre of 3 x 3 PEs.

    Filters discard them, since a receiver that fell behind would decide their order itself.
    """
    program, centre = Program(3, 3), Rect(1, 1)
    pes = {side: Rect(1 + dx, 1 + dy) for (dx, dy), (side, _) in SIDES.items()} | {RAMP: centre}
    for number, (color, rx) in enumerate(senders):
        program.route(color, [side for each, side in senders if each == color], tx, centre)
        program.filter(number, color, pes[tx], kind="range", min=1, max=1)
        if rx is not RAMP:
            program.route(color, RAMP, rx.opposite, pes[rx])
        if tx is not RAMP:
            program.route(color, tx.opposite, RAMP, pes[tx])
        send = f"li a0, {rx:d}; fabric out, vd0, {color}, 0, {COUNT}; t.mov32 vd0, a0"
        program.place(assemble(f"{MACROS}main: {send}; finish"), pes[rx])
    with TracedDevice(program) as device:
        device.launch("main")
        device.settle()
        left = (each.fields for each in device.traced(f"out_{tx.name.lower()}", (1, 1)))
        return [(each.color, each.payload) for each in left if each.color < WSE2.program_colors]


def test_five_directions_that_merge_take_turns(color):
    left = _leaving_the_centre([(color, rx) for rx in Direction], RAMP)[: 2 * COUNT]
    turns, lengths = zip(*((rx, len(list(run))) for (_, rx), run in groupby(left)), strict=True)
    assert turns[2:12] == (*Direction, *Direction)  # once all have arrived
    assert max(lengths) == 3  # a link hears late that its turn is over


@pytest.mark.slow
@pytest.mark.parametrize("tx", Direction, ids=lambda tx: tx.name)
def test_it_takes_turns_at_a_port_with_the_color_before_it(color, tx):
    first, second = [side for side in Direction if side is not tx][:2]
    senders = [(color, first), ((color - 1) % WSE2.program_colors, second)]
    assert _leaving_the_centre(senders, tx) in (senders * COUNT, senders[::-1] * COUNT)
