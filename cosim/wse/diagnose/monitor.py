"""Seeing what a mesh's programs do, on whichever back end can show it."""

from bisect import bisect_left
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.wse.backend import (
    NOWHERE,
    POSITION,
    WATCHPOINT_HIT,
    Backend,
    HasModel,
    MeshMonitor,
)
from waferlab.cosim.wse.model.memory import ADDRESS_MASK
from waferlab.cosim.wse.model.mesh import Mesh
from waferlab.cosim.wse.model.monitor import TileMonitor
from waferlab.cosim.wse.model.operands import InMemory
from waferlab.cosim.wse.model.thread import Thread
from waferlab.cosim.wse.model.tile import Tile
from waferlab.firmware.errors import RunError
from waferlab.firmware.grid import Mask


def monitor_of(backend: Backend) -> MeshMonitor | None:
    """The back end itself, or else its model. A board has neither, nor has cocotb on its own."""
    if isinstance(backend, MeshMonitor):
        return backend
    has_model = not backend.timed or getattr(backend, "in_lockstep", False)
    return _ModelMonitor(cast(HasModel, backend)) if has_model else None


class Watchpoints(TileMonitor):
    """Notes a tile's writes to the watched `addresses`, which are in order."""

    def __init__(self) -> None:
        self.addresses: list[int] = []
        self.hits: dict[tuple[int, int], None] = {}  # the pc and the address

    def stored(self, address: int, size: int) -> None:
        if (found := self._first_within(address, address + size)) is not None:
            self.hits[self.pc, found] = None

    def before_beat(self, thread: Thread, elements: int) -> None:
        super().before_beat(thread, elements)
        for operand in (thread.computation.dest, thread.computation.zeroed):
            if elements and isinstance(operand, InMemory):
                first, pitch, size = operand.address, operand.pitch, operand.size
                low, high = sorted((first, first + (elements - 1) * pitch))
                if self._first_within(low, high + size) is not None:
                    for element in range(elements):
                        self.stored(first + element * pitch & ADDRESS_MASK, size)

    def _first_within(self, start: int, stop: int) -> int | None:
        at = bisect_left(self.addresses, start)
        return (
            self.addresses[at] if at < len(self.addresses) and self.addresses[at] < stop else None
        )


class _ModelMonitor:
    def __init__(self, backend: HasModel) -> None:
        self._backend = backend
        self._positions: NDArray[Any] | None = None

    async def positions(self) -> NDArray[Any]:
        """If Ctrl-C has cut a simulator off, they are those last seen."""
        try:
            self._positions = found = await self._backend.on_model(_positions)
        except RunError:
            if self._positions is None:
                raise
            return self._positions
        return cast(NDArray[Any], found)

    async def set_watchpoints(self, mask: Mask, addresses: NDArray[np.intp]) -> None:
        await self._backend.on_model(partial(_set_watchpoints, mask, sorted(addresses.tolist())))

    async def watchpoint_hits(self) -> NDArray[Any]:
        return np.array(await self._backend.on_model(_watchpoint_hits), WATCHPOINT_HIT)


def _positions(mesh: Mesh) -> NDArray[Any]:
    found = np.array([_position(tile) for tile in mesh.tiles.values()], POSITION)
    return found.reshape(mesh.height, mesh.width)


def _position(tile: Tile) -> tuple[int, int, bool, bool]:
    live = tile.threads.live
    if main := live.get(tile.threads.main):
        pc = main.pc
    elif tile.tasks.running:
        pc = tile.core.pc
    else:
        pc = tile.core.pc - 4 if tile.instructions else NOWHERE
    beats = not tile.halted and not all(map(tile.threads.waits, live))
    working = bool(tile.can_execute() or tile.ready_tasks() or beats)
    return pc, live[min(live)].pc if live else NOWHERE, working, tile.tasks.busy


def _set_watchpoints(mask: Mask, addresses: list[int], mesh: Mesh) -> None:
    for y, x in np.argwhere(mask).tolist():
        tile = mesh.tiles[x, y]
        if tile.monitor is None:
            tile.attach(Watchpoints())
        if isinstance(tile.monitor, Watchpoints):
            tile.monitor.addresses = addresses


def _watchpoint_hits(mesh: Mesh) -> list[tuple[int, int, int, int]]:
    found = []
    for pe, tile in mesh.tiles.items():
        if isinstance(tile.monitor, Watchpoints):
            found += [(*pe, *each) for each in tile.monitor.hits]
            tile.monitor.hits.clear()
    return found
