# amaranth: UnusedElaboratable=no
"""Each end of the line, against the bits that a byte should be."""

import random

import pytest

from tests.support.blocks import simulate
from waferlab.firmware.errors import InputError
from waferlab.hdl.boards.uart import UartReceiver, UartTransmitter

DATA = b"\x00\xff" + random.Random(0).randbytes(14)


def bits_of(byte, stop=1):
    return [0, *(byte >> at & 1 for at in range(8)), stop]


def stretched(bits, cycles):
    """The line in each cycle, when a bit lasts that many, which need not be a whole number."""
    return [bits[int(cycle / cycles)] for cycle in range(int(len(bits) * cycles))]


def received(divisor, line):
    receiver, found = UartReceiver(divisor), bytearray()

    async def bench(sim, dice):
        for level in [*line, *[1] * 12 * divisor]:
            sim.set(receiver.line, level)
            await sim.tick()
            if sim.get(receiver.valid):
                found.append(sim.get(receiver.byte))

    simulate(receiver, bench)
    return found


@pytest.mark.parametrize("longest_gap", [0, 30])
@pytest.mark.parametrize(("divisor", "cycles"), [(4, 4), (7, 7), (25, 24.3), (25, 25.7)])
def test_bytes_are_received_even_from_a_clock_that_is_a_little_off(divisor, cycles, longest_gap):
    dice, line = random.Random(1), []
    for byte in DATA:
        line += stretched(bits_of(byte), cycles) + [1] * dice.randint(0, longest_gap)
    assert received(divisor, line) == DATA


def test_a_glitch_and_a_byte_with_no_stop_bit_are_dropped():
    pause, unended = [1] * 100, stretched(bits_of(0x55, stop=0), 8)[:-3]
    assert received(8, [0, 0, *pause, *unended, *pause, *stretched(bits_of(7), 8)]) == b"\x07"


@pytest.mark.parametrize("idle", [0, 0.98])
@pytest.mark.parametrize("divisor", [4, 7])
def test_bytes_are_sent_with_every_bit_its_full_length(divisor, idle):
    transmitter, line = UartTransmitter(divisor), []

    async def bench(sim, dice):
        unsent, offering, quiet = list(DATA), False, 0
        while quiet < 12 * divisor:
            offering = offering or (bool(unsent) and dice.random() >= idle)
            sim.set(transmitter.i.valid, offering)
            sim.set(transmitter.i.payload, unsent[0] if offering else dice.getrandbits(8))
            if offering and sim.get(transmitter.i.ready):
                offering = False
                del unsent[0]
            await sim.tick()
            line.append(sim.get(transmitter.line))
            quiet += not unsent
            assert len(line) < 10_000

    simulate(transmitter, bench)
    for byte in DATA:
        gap, expected = line.index(0), stretched(bits_of(byte), divisor)
        assert line[gap : gap + len(expected)] == expected
        assert idle or not gap
        del line[: gap + len(expected)]
    assert set(line) == {1}


@pytest.mark.parametrize("end", [UartReceiver, UartTransmitter])
def test_too_short_a_bit_is_refused(end):
    with pytest.raises(InputError, match="at least 4 cycles, not 3"):
        end(3)
