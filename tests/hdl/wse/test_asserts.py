"""A bug planted in the tile trips an Assert, which reaches the user of a Device."""

import re
from unittest.mock import patch

import pytest

from tests.support.marks import slow
from tests.support.traced import MACROS
from waferlab.cosim import Device
from waferlab.firmware import EAST, RAMP, SMALL, WEST, Program, Rect, RunError, assemble
from waferlab.hdl.wse import tile

SENDER = f"""{MACROS}
main:
    vector vb0, data, 8
    fabric out, vd0, 1, 0, 8
    t.mov32 vd0, vb0
    finish
.data
data: .zero 32"""
DEAF = f"{MACROS}\nmain: finish"


class Greedy(tile.InputQueues):
    """It always shows room for color 1."""

    def _room(self, m, levels):
        return super()._room(m, levels) | 1 << 1


def greedy_tile(arch, trace):
    return tile.Tile(arch, trace=trace)


@pytest.mark.parametrize("simulator", ["icarus", slow("verilator")])
def test_a_queue_that_overflows_is_named_with_its_pe_and_the_cycle(simulator, monkeypatch):
    monkeypatch.setenv("SIM", simulator)
    program = Program(2, 1, SMALL)
    program.place(assemble(SENDER, arch=SMALL), Rect(0, 0))
    program.place(assemble(DEAF, arch=SMALL), Rect(1, 0))
    program.route(1, RAMP, EAST, Rect(0, 0))
    program.route(1, WEST, RAMP, Rect(1, 0))
    options = {"backend": "cocotb", "lockstep": False, "tile": greedy_tile}
    with patch.object(tile, "InputQueues", Greedy), pytest.raises(RunError) as caught:
        with Device(program, **options) as device:
            device.launch("main")
    found = re.fullmatch(
        r"an Assert failed in cycle (\d+), at ([\d,]+) ns, in top\.pe_1_0\.tile\.input_queues "
        r"\(planes\.py:\d+\): a level rises past its limit",
        str(caught.value),
    )
    assert found, caught.value
    assert int(found[2].replace(",", "")) == 10 * int(found[1]) + 20  # reset takes 20 ns
