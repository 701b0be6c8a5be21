"""Wavelets that their headers steer."""

import pytest

from tests.cosim.wse.model.rig import Rig
from waferlab.firmware.wse import registers
from waferlab.firmware.wse.arch import WSE3
from waferlab.firmware.wse.fabric import (
    CONTROL_PAYLOAD,
    EAST,
    MESSAGE_COLORS,
    MESSAGE_HEADER,
    NORTH,
    RAMP,
    SOUTH,
    SWITCH,
    WEST,
    Opcode,
)
from waferlab.firmware.wse.registers import Event, Fault

INBOX = MESSAGE_COLORS[RAMP]
# Nothing reads the inbox, so its queue shows what came.
SETUP = f"""
    .section .config; .half MESSAGES, 1; .text
    .input_queue 0, {INBOX}; .blocked 0
"""
END = "\ntask.end"


def header(x, y):
    return MESSAGE_HEADER.pack(x=x, y=y)


def send(way, *words):
    """The last word is the control wavelet."""
    lines = [f"dsr out, vd0, {MESSAGE_COLORS[way]}, 1"]
    lines += [f"li a0, {word}; t.mov32 vd0, a0" for word in words]
    lines.insert(-1, "dsr.options vd0, control=1")
    return "\n".join(lines) + "\n"


def run(sources, width, height=1, seed=0):
    places = [(x, y) for y in range(height) for x in range(width)]
    every = (SETUP + sources.get(pe, "") + END for pe in places)
    rig = Rig(*every, arch=WSE3, height=height, seed=seed)
    rig.launch()
    return rig


def inboxes(rig):
    tiles = rig.backend.mesh.tiles
    queues = {pe: tile.inputs.wavelets[INBOX] for pe, tile in tiles.items()}
    return {pe: [each.payload for each in queue] for pe, queue in queues.items() if queue}


@pytest.mark.parametrize(
    ("source", "way", "path"),
    [
        ((0, 0), EAST, [(1, 0), (2, 0), (2, 1), (2, 2)]),
        ((2, 2), WEST, [(1, 2), (1, 1), (1, 0)]),
        ((1, 0), SOUTH, [(1, 1)]),
        ((0, 2), NORTH, [(0, 1), (0, 0)]),
        ((1, 1), RAMP, []),
    ],
)
def test_a_message_goes_along_x_and_then_along_y(source, way, path):
    *relays, goal = source, *path
    words = [header(*goal), 7, 8]
    rig = run({source: send(way, *words)}, 3, 3)
    assert inboxes(rig) == {goal: words}
    hops = {pe: tile.router.hops for pe, tile in rig.backend.mesh.tiles.items() if tile.router.hops}
    assert hops == dict.fromkeys(relays, 3)


def test_a_lone_control_wavelet_is_a_message_and_the_next_has_its_own_header():
    rig = run({(0, 0): send(EAST, header(2, 0)) + send(EAST, header(1, 0), 5)}, 3)
    assert inboxes(rig) == {(2, 0): [header(2, 0)], (1, 0): [header(1, 0), 5]}
    assert rig.register(registers.EVENTS, 2 * Event.HOPS, x=1) == 1


def test_messages_that_meet_stay_whole():
    west, east = [header(1, 0), 1, 2, 3], [header(1, 0), 4, 5, 6]
    sources = {(0, 0): send(EAST, *west), (2, 0): send(WEST, *east)}
    orders = {tuple(inboxes(run(sources, 3, seed=seed))[1, 0]) for seed in range(8)}
    assert orders == {(*west, *east), (*east, *west)}


@pytest.mark.parametrize("opcode", [Opcode.ADVANCE, Opcode.TEARDOWN])
def test_routes_switches_and_commands_count_for_nothing(opcode):
    routes = "".join(
        f".route {color}, NORTH, SOUTH; .switch {color}, tx1=WEST\n" for color in MESSAGE_COLORS
    )
    words = [header(1, 0), CONTROL_PAYLOAD.pack(op0=opcode, hide0=1)]
    rig = run({(0, 0): routes + send(EAST, *words), (1, 0): routes}, 2)
    assert inboxes(rig) == {(1, 0): words}
    for x, color in enumerate((MESSAGE_COLORS[EAST], INBOX)):
        assert SWITCH.unpack(rig.register(registers.SWITCHES, color, x)).position == 0
        assert rig.read(registers.TORN_DOWN.address, 2, x) == [0, 0]


def test_the_advance_option_ends_a_message_and_moves_no_switch():
    color = MESSAGE_COLORS[EAST]
    sender = f"""
        .switch {color}, tx1=WEST
        dsr out, vd0, {color}, 2; dsr.options vd0, advance=1
        li a0, {header(1, 0)}; t.mov32 vd0, a0
        li a0, {header(2, 0)}; t.mov32 vd0, a0
    """
    rig = run({(0, 0): sender}, 3)
    assert inboxes(rig) == {(x, 0): [header(x, 0)] * 2 for x in (1, 2)}
    assert [each.control for each in rig.backend.mesh.tiles[1, 0].inputs.wavelets[INBOX]] == [0, 1]
    assert SWITCH.unpack(rig.register(registers.SWITCHES, color)).position == 0


def test_the_end_of_a_message_names_no_task():
    words = header(0, 0), 7, CONTROL_PAYLOAD.pack(task=40)
    source = f"""
        .data_task 0, data
        {send(RAMP, *words)}
        task.unblock 0(zero); task.end
    data: log a0
    """
    rig = run({(0, 0): source}, 1)
    assert (rig.log(), rig.fault(), inboxes(rig)) == ([0, 7], (0, 0, 0), {})


def test_a_message_for_beyond_the_mesh_is_lost_at_its_edge():
    rig = run({(0, 0): send(EAST, header(5, 0))}, 2)
    assert rig.fault(1) == (Fault.WAVELET_LOST, 0, MESSAGE_COLORS[EAST])


def test_the_route_word_counts_again_once_messages_are_off():
    source = f".route {INBOX}, WEST, RAMP; set_register MESSAGES, 0\n{send(RAMP, 1)}"
    rig = run({(0, 0): source}, 1)
    rig.send(INBOX, [9])
    rig.run()
    assert inboxes(rig) == {(0, 0): [9]}
