"""The host's colors cross the router as a program's do."""

from itertools import pairwise

import numpy as np
import pytest

from tests.support.directed import LOG
from tests.support.traced import MACROS, TracedDevice, checked_device
from waferlab.firmware import WSE2, Program, Rect, assemble

WORDS = np.arange(1, 5, dtype=np.uint32)


@pytest.mark.parametrize("color", [WSE2.command_color, WSE2.stream_color])
def test_a_packet_passes_other_pes_at_a_word_a_cycle(color):
    """A long stream would not, since each word comes down its addressee's ramp twice."""
    program, last = Program(3, 1), Rect(2, 0)
    program.stream_in(0, last)
    with TracedDevice(program, back_door=False) as device:
        device.forget()
        if color == WSE2.stream_color:
            device.send(0, WORDS, last)
        else:
            device.write(0xF000, WORDS, last)
        device.settle()
        arrivals = [each for each in device.traced("in_west", (1, 0)) if each.fields.color == color]
    packet = arrivals[: 2 + len(WORDS)]
    assert [each.fields.payload for each in packet[2:]] == WORDS.tolist()
    assert {after.cycle - before.cycle for before, after in pairwise(packet)} == {1}


@pytest.mark.parametrize("head_start", range(6, 14))
def test_a_stream_that_nothing_reads_fills_the_routers_on_its_way(head_start):
    """One of the head starts leaves the middle router half full."""
    program, last = Program(3, 1), Rect(2, 0)
    program.stream_in(0, last)
    with TracedDevice(program) as device:
        device.forget()
        for count in (head_start, 16):
            device.send(0, np.ones(count, np.uint32), last)
            device.settle()
        came, left = (len(device.traced(port, (1, 0))) for port in ("in_west", "out_east"))
    assert came - left == WSE2.router_depth


def test_the_streams_may_be_sent_round_a_corner():
    """A packet names only a column, so the PE below its addressee takes it instead."""
    routes = {(0, 0): "WEST, tx=EAST", (1, 0): "WEST, tx=SOUTH"}
    routes |= {(1, 1): "NORTH, tx=WEST", (0, 1): "EAST, tx=RAMP"}
    program = Program(2, 2)
    for pe, route in routes.items():
        reroute = f"poke ROUTES + {2 * WSE2.stream_color}, %route(rx={route})"
        program.place(assemble(f"{MACROS}{LOG}main: {reroute}; finish"), Rect(*pe))
    program.stream_in(0)
    program.stream_out(0)
    with checked_device(program) as device:
        device.launch("main")
        device.send(0, WORDS, Rect(0, 0))
        assert (device.receive(0, np.uint32, len(WORDS), Rect(0, 1)) == WORDS).all()
