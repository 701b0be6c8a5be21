"""A cocotb test of one tile, in lockstep with the model. Run it with `python tile_test.py`."""

from pathlib import Path

import cocotb
import numpy as np
from cocotb.triggers import FallingEdge

from waferlab.cosim import Host, MeshBench, run_cocotb
from waferlab.firmware import SMALL, Program, assemble
from waferlab.hdl import Mesh

SQUARE = """
square: lw a0, x; mul a0, a0, a0; sw a0, x, t0; host.done; task.end
        .data; x: .word 0"""


async def watch(dut, written):
    core = dut.pe_0_0.tile.core  # only a debug build shows what is inside the tile
    while await FallingEdge(dut.clk):
        if core.write_valid.value:
            written.append(int(core.write_value.value))


@cocotb.test()
async def squares(dut):
    program, written = Program(1, 1, SMALL), []
    program.place(assemble(SQUARE, arch=SMALL))
    host = Host(program, MeshBench(dut, SMALL, 1, 1))  # raises Mismatch if the model disagrees
    await host.load()
    await host.write("x", np.int32([12]))
    cocotb.start_soon(watch(dut, written))
    await host.launch("square")
    assert (await host.read("x", np.int32)).item() == 144
    assert 144 in written
    assert host.checked > 0


if __name__ == "__main__":
    print("passed:", *run_cocotb(Mesh(SMALL, 1, 1), Path(__file__).stem, debug=True))
