"""A grid of tiles on the engine."""

import enum
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from amaranth.lib.wiring import In, Out
from numpy.typing import ArrayLike, NDArray

from waferlab.cosim.rtl.commands import begun
from waferlab.cosim.rtl.engine import plan
from waferlab.cosim.rtl.engine.compiler.cells import CELL_BITS, CELLS_IN_A_CHUNK, Slot, cells_for
from waferlab.cosim.rtl.engine.floorplan import Floorplan
from waferlab.cosim.rtl.engine.kinds import CompiledKind, Kind, compile_kind
from waferlab.cosim.rtl.engine.library import CHANGED_IN_SLEEP, PLAIN, Failure, Library, Owned
from waferlab.cosim.rtl.engine.seating import SPOT, Seating, faces_of
from waferlab.cosim.run.limits import LANES
from waferlab.firmware.errors import InputError

Bytes = NDArray[np.uint8]

CHUNK_BYTES = CELLS_IN_A_CHUNK * CELL_BITS // 8
RESIDENT_BYTES = 1 << 30  # of cells that are ready to be stepped. The rest are packed
NO_SPOTS: NDArray[Any] = np.zeros(0, SPOT)


class Sleep(enum.IntEnum):
    """What becomes of a tile that is asleep."""

    SKIP = 0
    SIMULATE = 1
    CHECK = 2


class Engine(NamedTuple):
    """Compiled kinds of tile, and a harness for as many lanes."""

    kinds: Sequence[CompiledKind]
    library: Library

    def bytes_for(self, kind: int, tiles: int) -> int:
        """Roughly, and without the pages of its memories. A packed tile is mostly registers."""
        own = self.kinds[kind]
        pages = sum(plan.page_count(own, memory) for memory in own.kind.memories)
        chunks = sum(size for _, size in faces_of(own, Out).values())
        always = 8 * pages + 2 * CHUNK_BYTES * chunks + 32 * len(own.kind.faces)
        whole, packed = 2 * own.map.cells, 2 * (own.map.cells - own.map.first_register)
        resident = min(tiles, RESIDENT_BYTES // whole)
        return tiles * always + resident * whole + (tiles - resident) * packed

    def page_bytes(self, kind: int, memory: int) -> int:
        word_bytes, shift = plan.paging(self.kinds[kind], self.kinds[kind].kind.memories[memory])
        return word_bytes << shift


def build_engine(
    kinds: Sequence[Kind], lanes: int = 16, *, harness: Path = PLAIN, probed: bool = False
) -> Engine:
    """Compile what the cache lacks. If it is `probed`, every signal can be computed."""
    if lanes not in LANES:
        raise InputError(f"lanes must be one of {', '.join(map(str, LANES))}, not {lanes}")
    library = begun(Library, harness, lanes)
    return Engine([compile_kind(kind, lanes, probed=probed) for kind in kinds], library.result())


class Totals(NamedTuple):
    evaluated: int  # tile-cycles so far
    busy: int  # tiles that are
    halted: int


class SavedGrid(NamedTuple):
    grid: "Grid"
    state: Owned
    cycle: int


class Grid:
    """Its tiles are just out of reset. They are named by their numbers in the floorplan.

    By default there is a thread for each processor.
    """

    def __init__(
        self,
        engine: Engine,
        floorplan: Floorplan,
        *,
        threads: int | None = None,
        sleep: Sleep = Sleep.SKIP,
        resident_bytes: int | None = None,
        name_tile: Callable[[int, int], str] = "tile ({}, {})".format,
    ) -> None:
        self.engine, self.floorplan, self._name_tile = engine, floorplan, name_tile
        self._library = engine.library
        self.seating = Seating(floorplan, engine.kinds, engine.library.lanes)
        self.cycle = 0  # what the tiles see in the next cycle of `run`
        threads = threads or len(os.sched_getaffinity(0))
        resident = RESIDENT_BYTES if resident_bytes is None else resident_bytes
        self._plan = plan.Plan(engine.kinds, self.seating, resident, threads, sleep)
        self._state = Owned(
            self._library, self.created("grid_open", self._plan.structure), "grid_close"
        )

    @property
    def handle(self) -> int:
        return self._state.handle

    def close(self) -> None:
        self._state.close()

    def attempt(self, name: str, *arguments: Any) -> None:
        self._library.attempt(self.explain, name, *arguments)

    def created(self, name: str, *arguments: Any) -> int:
        """The result of a function whose first argument is where to put a pointer."""
        handle = np.zeros(1, np.uintp)
        self.attempt(name, handle, *arguments)
        return int(handle[0])

    def named(self, seat: int) -> str:
        y, x = divmod(int(self.seating.tile_in[seat]), self.floorplan.kinds.shape[1])
        return self._name_tile(x, y)

    def explain(self, failure: Failure) -> str:
        assert failure.error == CHANGED_IN_SLEEP
        state = self._kind_of(self.seating.tile_in[failure.seat]).map.state
        _, label = max((slot.cell, label) for label, slot in state if slot.cell <= failure.cell)
        return f"{self.named(failure.seat)} changed {label} while it said that it was asleep"

    def seats(self, tiles: ArrayLike) -> NDArray[np.uint32]:
        return self.seating.seats.ravel()[np.ravel(np.asarray(tiles, np.intp))]

    def totals(self) -> Totals:
        found = np.zeros(len(Totals._fields), np.uint64)
        self._library.call("grid_totals", self.handle, found, result=None)
        return Totals._make(found.tolist())

    def run(
        self,
        cycles: int,
        *,
        hold: bool = False,
        feeds: NDArray[Any] = NO_SPOTS,
        fed: Bytes | None = None,
        taps: NDArray[Any] = NO_SPOTS,
    ) -> tuple[int, Bytes]:
        """Returns the cycles up to the last in which a tile was awake, and what the `taps` showed.

        That has a row of bytes for each cycle, and so has `fed`, which is presented at the `feeds`.
        """
        fed = (
            np.zeros((cycles, 0), np.uint8) if fed is None else np.ascontiguousarray(fed, np.uint8)
        )
        if fed.shape != (cycles, face_bytes(feeds)):
            raise InputError(f"the feeds need {(cycles, face_bytes(feeds))} bytes, not {fed.shape}")
        tapped, awake = np.zeros((cycles, face_bytes(taps)), np.uint8), np.zeros(1, np.uint64)
        self.attempt(
            *("grid_run", self.handle, self.cycle, hold, cycles),
            *(feeds, len(feeds), fed, taps, len(taps), tapped, awake),
        )
        self.cycle += 0 if hold else cycles
        return int(awake[0]), tapped

    def feeds(self, tiles: ArrayLike, face: str) -> NDArray[Any]:
        """Where those tiles read a face that meets the outside."""
        return self.seating.spots(np.ravel(np.asarray(tiles, np.intp)), face, In)

    def taps(self, tiles: ArrayLike, face: str) -> NDArray[Any]:
        """Where those tiles show a face."""
        return self.seating.spots(np.ravel(np.asarray(tiles, np.intp)), face, Out)

    def shown(self, taps: NDArray[Any]) -> Bytes:
        faces = np.zeros(face_bytes(taps), np.uint8)
        self._library.call("grid_shown", self.handle, taps, len(taps), faces, result=None)
        return faces

    def present(self, feeds: NDArray[Any], faces: Bytes) -> None:
        """They are shown until further notice."""
        if faces.nbytes != face_bytes(feeds):
            raise InputError(f"the feeds need {face_bytes(feeds)} bytes, not {faces.nbytes}")
        self._library.call("grid_present", self.handle, feeds, len(feeds), faces, result=None)

    def values(self, tiles: ArrayLike, slots: Sequence[Slot]) -> NDArray[np.uint64]:
        """Registers or held ports of tiles of one kind, as [tile, slot]."""
        seats, sizes = self.seats(tiles), [cells_for(slot.width) for slot in slots]
        wanted = np.array(
            [s.cell + at for s, n in zip(slots, sizes, strict=True) for at in range(n)], "u4"
        )
        cells = np.zeros((len(seats), len(wanted)), "<u2")
        self._library.call(
            "grid_cells", self.handle, seats, len(seats), wanted, len(wanted), cells, result=None
        )
        values = np.zeros((len(seats), len(slots)), np.uint64)
        for at, (slot, end) in enumerate(zip(slots, np.cumsum(sizes), strict=True)):
            own = cells[:, end - sizes[at] : end].view(f"<u{2 * sizes[at]}")[:, 0]
            values[:, at] = own & 1 if slot.is_flag else own
        return values

    def sample(self, tile: int, *, hold: bool = False) -> NDArray[np.uint16]:
        """A tile's state and inputs as the next cycle of `run` would find them, for a `Probe`."""
        own = self._kind_of(tile)
        cells = np.zeros(plan.cell_count(own) + own.map.passing, np.uint16)
        self.attempt("grid_sample", self.handle, self.seats(tile)[0], self.cycle, hold, cells)
        return cells

    def copy_state(self, source: int, tiles: ArrayLike) -> None:
        """They keep their own memories and fixed inputs."""
        self._kind_of(np.append(tiles, source))
        seats = self.seats(tiles)
        self.attempt("grid_copy_state", self.handle, self.seats(source)[0], seats, len(seats))

    def poke(self, tiles: ArrayLike, address: int, data: Bytes, memory: int = 0) -> None:
        """`data` has a row for each tile. Or it is one row, which all tiles then share."""
        seats, size = self._within(tiles, memory, address, data.shape[-1]), data.shape[-1]
        if data.ndim > 1 and data.size != len(seats) * size:
            raise InputError(f"{len(seats)} tiles need a row each, not {data.shape[:-1]}")
        if len(seats):
            self.attempt(
                *("grid_poke", self.handle, seats, len(seats), memory, address),
                *(np.ascontiguousarray(data, np.uint8), size, data.ndim == 1),
            )

    def peek(self, tiles: ArrayLike, address: int, size: int, memory: int = 0) -> Bytes:
        seats = self._within(tiles, memory, address, size)
        data = np.empty((len(seats), size), np.uint8)
        if len(seats):
            arguments = seats, len(seats), memory, address, data, size
            self._library.call("grid_peek", self.handle, *arguments, result=None)
        return data

    def owned_bytes(self) -> int:
        """The pages that tiles have stopped sharing."""
        return int(self._library.call("grid_owned_bytes", self.handle))

    def save(self) -> SavedGrid:
        """All of its state. Memory is copied only as the run goes on to write it."""
        handle = self.created("grid_save", self.handle)
        return SavedGrid(self, Owned(self._library, handle, "grid_forget"), self.cycle)

    def restore(self, saved: SavedGrid) -> None:
        """Go back, or forward, to what `save` gave. That may be done any number of times."""
        if saved.grid is not self:
            raise InputError("that state was saved from another grid")
        self.attempt("grid_restore", self.handle, saved.state.handle)
        self.cycle = saved.cycle

    def _kind_of(self, tiles: ArrayLike) -> CompiledKind:
        kinds = self.floorplan.kinds.ravel()[np.ravel(np.asarray(tiles, np.intp))]
        if (kinds != kinds[:1]).any():
            raise InputError("those tiles are not all of one kind")
        return self.engine.kinds[kinds[0] if len(kinds) else 0]

    def _within(self, tiles: ArrayLike, memory: int, address: int, size: int) -> NDArray[np.uint32]:
        memories = self._kind_of(tiles).kind.memories
        if not (0 <= memory < len(memories) and 0 <= address <= memories[memory].size - size):
            raise InputError(f"{size} bytes from {address:#x} do not lie within a memory {memory}")
        return self.seats(tiles)


def face_bytes(spots: NDArray[Any]) -> int:
    return CHUNK_BYTES * int(spots["chunks"].sum())
