"""The check can fail: lockstep catches a bug planted in the RTL, and says where it showed."""

from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import pytest
from amaranth import Mux

from tests.support.marks import slow
from tests.support.traced import MACROS
from waferlab.cosim import Device, Mismatch
from waferlab.firmware import EAST, RAMP, WEST, Program, Rect, assemble
from waferlab.hdl.lib.floating import fma
from waferlab.hdl.wse.router import router
from waferlab.hdl.wse.tensor import sequencer
from waferlab.hdl.wse.tile import Tile

DATA = ".data\n.balign 32\ndata: .float 1, 2, 3, 4, 5, 6, 7, 8"
SENDER = f"""{MACROS}
main:
    vector vb0, data, 8
    fabric out, vd0, 1, 0, 8
    t.mov32 vd0, vb0
    finish
{DATA}"""
RECEIVER = f"""{MACROS}
main:
    vector vd0, data, 8
    vector va0, data, 8
    fabric in, vb0, 1, 0, 8
    t.fadds vd0, va0, vb0
    finish
{DATA}"""


def adder_misaligns():
    """Terms with equal exponents are aligned one place apart."""
    decode = fma.decode_distance

    def wrong(m, name, distance, length):
        return decode(m, name, Mux(distance == 0, 1, distance), length)

    return patch.object(fma, "decode_distance", wrong)


def address_generator_sticks():
    class Stuck(sequencer.AddressGenerator):
        def elaborate(self, platform):
            m = super().elaborate(platform)
            with m.If(self.cursor.address[:5] == 12):
                m.d.comb += self.next.address.eq(self.cursor.address)
            return m

    return patch.object(sequencer, "AddressGenerator", Stuck)


def router_flips_a_bit():
    class Leaky(router.OutputPort):
        def elaborate(self, platform):
            m = super().elaborate(platform)
            if not self.is_link:
                with m.If(self.sending[1]):
                    m.d.comb += self.port.wavelet.payload[0].eq(1)
            return m

    return patch.object(router, "OutputPort", Leaky)


def _run(tile=None, bug=nullcontext):
    program = Program(2, 1)
    program.place(assemble(SENDER, name="sender.s"), Rect(0, 0))
    program.place(assemble(RECEIVER, name="receiver.s"), Rect(1, 0))
    program.route(1, RAMP, EAST, Rect(0, 0))
    program.route(1, WEST, RAMP, Rect(1, 0))
    with bug(), Device(program, backend="cocotb", tile=tile) as device:
        device.launch("main")
        return device.read("data", np.float32, 8, Rect(1, 0))


@pytest.fixture(autouse=True)
def icarus(monkeypatch):
    """It compiles a changed tile in a moment, and these runs are short."""
    monkeypatch.setenv("SIM", "icarus")


def test_the_sound_tile_passes():
    assert _run().ravel().tolist() == [2, 4, 6, 8, 10, 12, 14, 16]


@pytest.mark.parametrize(
    ("bug", "pe", "file", "source", "instruction"),
    [
        (adder_misaligns, (1, 0), "receiver.s", RECEIVER, "t.fadds vd0, va0, vb0"),
        slow(address_generator_sticks, (0, 0), "sender.s", SENDER, "t.mov32 vd0, vb0"),
        slow(router_flips_a_bit, (1, 0), "sender.s", SENDER, "t.mov32 vd0, vb0"),
    ],
    ids=["adder", "address generator", "router"],
)
def test_lockstep_names_the_cycle_the_pe_and_the_line(bug, pe, file, source, instruction):
    with pytest.raises(Mismatch) as caught:
        _run(lambda arch, trace: Tile(arch, trace=trace), bug)
    line = [text.strip() for text in source.split("\n")].index(instruction) + 1
    message = str(caught.value)
    assert caught.value.cycle > 0
    assert f"cycle {caught.value.cycle} at PE {pe}" in message
    assert f"{file}:{line}: {instruction}" in message
