"""The WSE's tile as a kind for the engine, and a band of a mesh's rows as a floorplan."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from waferlab.cosim.rtl.engine.floorplan import Floorplan
from waferlab.cosim.rtl.engine.grid import Engine, build_engine
from waferlab.cosim.rtl.engine.kinds import Kind, Memory
from waferlab.cosim.wse.backends.tiled import monitor
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import COMPASS, EAST, NORTH, SOUTH, WEST, Direction
from waferlab.hdl.lib.component import Component
from waferlab.hdl.wse.tile import Tile

HARNESS = Path(__file__).with_name("harness.cpp")


def face(side: Direction) -> str:
    return side.name.lower()


def tile_kind(arch: Arch, tile: Callable[..., Component], *, trace: bool) -> Kind:
    def make() -> Component:
        return monitor.MonitoredTile(arch, tile(arch, trace=True), keep_trace=trace)

    writers = [f"{monitor.SCOPE}_{writer}" for writer in monitor.WRITERS]
    return Kind(
        make,
        faces={face(side): (f"{face(side)}_in", f"{face(side)}_out") for side in COMPASS},
        fixed=("x", "y", "edges"),
        memories=[Memory(arch.sram_bytes, [f"banks__{bank}" for bank in range(arch.banks)])],
        held=[f"{monitor.SCOPE}_working"],
        latent=[f"{monitor.SCOPE}_memory"],
        valid={
            f"{each}_{pin}": f"{each}_valid" for each in writers for pin in monitor.WRITE_PINS[1:]
        },
        recipe=repr((arch, trace)) if tile is Tile else None,
        rtl=(Tile, monitor.MonitoredTile),
    )


def mesh_engine(
    arch: Arch, tile: Callable[..., Component], lanes: int, *, trace: bool, probed: bool
) -> Engine:
    return build_engine([tile_kind(arch, tile, trace=trace)], lanes, harness=HARNESS, probed=probed)


def band(width: int, height: int, rows: range) -> Floorplan:
    plan = Floorplan(np.zeros((len(rows), width), np.intp))
    x, y = np.arange(width), np.array(rows)[:, None]
    at_edge = {WEST: x == 0, EAST: x == width - 1, SOUTH: y == height - 1, NORTH: y == 0}
    plan.mesh()
    plan.fix("x", x)
    plan.fix("y", y)
    plan.fix("edges", sum(is_there << side for side, is_there in at_edge.items()))
    return plan
