# amaranth: UnusedElaboratable=no
"""A `Backend` that forwards each call to a `MeshBench` in a simulator process."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.rtl.remote import Remote
from waferlab.cosim.run.options import Observer
from waferlab.cosim.wse.backend import Backend, Bytes, Edge, Status, Until, Words
from waferlab.firmware.grid import Mask
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import Direction
from waferlab.firmware.wse.repair import Repair
from waferlab.hdl.lib.component import Component
from waferlab.hdl.wse.mesh import Mesh
from waferlab.hdl.wse.spared_mesh import SparedMesh
from waferlab.hdl.wse.tile import Tile

_SERVER = f"{__package__}.server"


@contextmanager
def open_cocotb(
    arch: Arch,
    width: int,
    height: int,
    *,
    waves: Path | None = None,
    tile: Callable[..., Component] = Tile,
    observer: Observer | None = None,
    lockstep: bool = True,
    simulator: str | None = None,
    debug: bool = False,
    repair: Repair | None = None,
) -> Iterator[Backend]:
    """Build a mesh (cached) and simulate it in a child process, which ends with the context.

    The back end's coroutines block and never suspend.

    Args:
        waves: a .vcd file, written as the context ends, whether or not the run failed.
        tile: called as `tile(arch, trace=True)` to make a changed tile. The stock tile is cached by
            its source files, so code that patches waferlab at run time must pass its own function.
        observer: called with (cycle, x, y, trace word) for each awake PE in each cycle of a
            `run`, before that returns or raises.
        lockstep: whether to check the RTL against the model.
        simulator: `verilator` or `icarus`; by default, as SIM says.
        debug: make every internal signal visible to the back end's `signal`, at a cost in speed.
        repair: simulate a `SparedMesh` with these fuses, whose dead tiles drive noise.
    """
    if repair:
        shape: dict[str, Any] = {"spares": repair.spares, "reach": repair.reach}
        mesh: Mesh = SparedMesh(arch, width, height, **shape, breakable=True, tile=tile)
    else:
        mesh = Mesh(arch, width, height, tile=tile)
    settings = arch, width, height, lockstep, observer is not None, repair
    with _RemoteBench.opened(
        mesh, _SERVER, settings, observer=observer, waves=waves, simulator=simulator, debug=debug
    ) as remote:
        remote.in_lockstep = lockstep
        yield remote


class _RemoteBench(Remote):
    timed = True
    in_lockstep = False

    async def send(self, edge: Edge, color: int, words: Words) -> None:
        self._call("send", edge, color, words)

    async def take(self) -> dict[tuple[Edge, int], Words]:
        return cast(dict[tuple[Edge, int], Words], self._call("take"))

    async def hold(self, held: bool) -> None:
        self._call("hold", held)

    async def idle(self, cycles: int) -> None:
        self._call("idle", cycles)

    async def waiting(self, side: Direction, color: int) -> NDArray[np.int64]:
        return cast(NDArray[np.int64], self._call("waiting", side, color))

    async def set_backpressure(self, side: Direction, color: int, full: Mask) -> None:
        self._call("set_backpressure", side, color, full)

    async def run(self, cycles: int, until: Until) -> Status:
        return cast(Status, self._call("run", cycles, until))

    async def poke(self, x: int, y: int, address: int, data: Bytes) -> None:
        self._call("poke", x, y, address, data)

    async def peek(self, x: int, y: int, address: int, shape: tuple[int, int, int]) -> Bytes:
        return cast(Bytes, self._call("peek", x, y, address, shape))

    async def signal(self, path: str) -> int:
        return cast(int, self._call("signal", path))

    async def on_model(self, action: Callable[[Any], Any]) -> Any:
        return self._call("on_model", action)
