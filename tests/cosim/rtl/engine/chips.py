# amaranth: UnusedElaboratable=no
"""Two toy chips and a cable between them: as floorplans, and wired by hand for cocotb.

The first chip is a torus with buses, and the second a mesh. Each has bridges in its last column.
As a script, it runs the two on MPI ranks.
"""

import json
import os
from pathlib import Path

import cocotb
import numpy as np
from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import Out
from cocotb.clock import Clock
from cocotb.triggers import FallingEdge

from tests.cosim.rtl.engine import toys
from tests.cosim.rtl.engine.toys import BRIDGE, DRAM, KINDS, WORKER
from waferlab.cosim.rtl.engine.cluster import Cable, Cluster, End
from waferlab.cosim.rtl.engine.floorplan import Floorplan
from waferlab.cosim.rtl.engine.grid import Grid, build_engine
from waferlab.cosim.run.mpi import world
from waferlab.hdl.lib.block import Block
from waferlab.hdl.lib.logic import any_of
from waferlab.hdl.lib.sram import Sram

W, D, B = WORKER, DRAM, BRIDGE
CHIPS = [
    np.array([[W, W, W, D, W, B], [W, D, W, W, W, B], [W] * 6, [W] * 6, [W, W, W, W, W, D]]),
    np.array([[W, W, B], [W, D, B]]),
]
LATENCY, CYCLES = 7, 420


def seeds(chip):
    return 100 * chip + np.arange(CHIPS[chip].size).reshape(CHIPS[chip].shape)


def floorplan(chip):
    plan = Floorplan(CHIPS[chip])
    plan.fix("seed", seeds(chip))
    plan.mesh(torus=chip == 0)
    if chip == 0:
        plan.bus(plan.tiles, "row")
        plan.bus(plan.tiles.T, "column")
    return plan


def cables(latency=LATENCY):
    ends = (End(chip, np.flatnonzero(CHIPS[chip] == BRIDGE), "cable") for chip in (0, 1))
    return [Cable(*ends, latency)]


def registers(grid, name="digest"):
    """That of each tile that has one, in reading order."""
    kinds, found = grid.floorplan.kinds.ravel(), {}
    for number, kind in enumerate(grid.engine.kinds):
        if slot := dict(kind.map.state).get(f"tile.{name}"):
            tiles = np.flatnonzero(kinds == number)
            found |= zip(tiles, grid.values(tiles, [slot])[:, 0].tolist(), strict=True)
    return [found[tile] for tile in sorted(found)]


class Flat(wiring.Component):
    digests: Out(32 * sum(chip.size for chip in CHIPS))

    def elaborate(self, platform):
        m, tiles, cycle = Module(), {}, Signal(20)
        m.d.sync += cycle.eq(cycle + 1)
        blocks = [
            Block(f"kind{n}", each.make().signature, each.make) for n, each in enumerate(KINDS)
        ]
        for chip, kinds in enumerate(CHIPS):
            for (y, x), kind in np.ndenumerate(kinds):
                m.submodules[f"tile_{chip}_{x}_{y}"] = tile = tiles[chip, x, y] = blocks[
                    kind
                ].copy()
                m.d.comb += tile.seed.eq(int(seeds(chip)[y, x]))
                if kind == WORKER:
                    m.d.comb += tile.cycle.eq(cycle)
                    for port in tile.wide:
                        self._attach(m, port, toys.WIDE)
                    self._attach(m, tile.odd, toys.ODD)
                elif kind == DRAM:
                    self._attach(m, tile.words, {"rows": toys.DRAM_ROWS, "word_bytes": 8})
        for (chip, x, y), tile in tiles.items():
            height, width = CHIPS[chip].shape if chip == 0 else (99, 99)
            for side, other, place in (
                ("east", "west", (chip, (x + 1) % width, y)),
                ("south", "north", (chip, x, (y + 1) % height)),
            ):
                if hasattr(tile, f"{side}_in") and hasattr(far := tiles.get(place), f"{other}_in"):
                    wiring.connect(m, getattr(tile, f"{side}_out"), getattr(far, f"{other}_in"))
                    wiring.connect(m, getattr(far, f"{other}_out"), getattr(tile, f"{side}_in"))
        workers = {
            at[1:]: tile for at, tile in tiles.items() if not at[0] and hasattr(tile, "row_in")
        }
        for place, tile in workers.items():
            for axis, bus in enumerate(("column", "row")):
                drivers = [
                    getattr(t, f"{bus}_out") for at, t in workers.items() if at[axis] == place[axis]
                ]
                m.d.comb += getattr(tile, f"{bus}_in").valid.eq(any_of(d.valid for d in drivers))
                m.d.comb += getattr(tile, f"{bus}_in").data.eq(any_of(d.data for d in drivers))
        for y in (0, 1):
            one, other = tiles[0, 5, y], tiles[1, 2, y]
            self._delay(m, one.cable_out, other.cable_in)
            self._delay(m, other.cable_out, one.cable_in)
        m.d.comb += self.digests.eq(Cat(tile.digest for tile in tiles.values()))
        return m

    def _attach(self, m, port, size):
        sram = Sram(**size)
        m.submodules += sram
        wiring.connect(m, port, sram.port)

    def _delay(self, m, sender, receiver):
        bits = Cat(sender.valid, sender.data, sender.credit)
        for _ in range(LATENCY):
            earlier, bits = bits, Signal(len(bits))
            m.d.sync += bits.eq(earlier)
        m.d.comb += Cat(receiver.valid, receiver.data, receiver.credit).eq(bits)


@cocotb.test()
async def record_digests(dut):
    dut.rst.value, dut.clk.value, rows = 1, 0, []
    Clock(dut.clk, 10, "ns").start(start_high=False)
    for _ in range(2):
        await FallingEdge(dut.clk)
    dut.rst.value = 0
    for _ in range(CYCLES):
        await FallingEdge(dut.clk)
        data = int(dut.digests.value).to_bytes(len(dut.digests) // 8, "little")
        rows.append(np.frombuffer(data, "<u4").tolist())
    Path(os.environ["DIGESTS"]).write_text(json.dumps(rows))


if __name__ == "__main__":
    grid = Grid(build_engine(KINDS), floorplan(world.rank))
    Cluster({world.rank: grid}, cables(), world).run(CYCLES)
    digests = world.gather(np.array(registers(grid)))
    if world.first:
        print(digests.tolist())
