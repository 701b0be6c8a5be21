"""The compiled harness, for one grid: a band of the mesh's rows."""

import ctypes
import enum
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.record.trace import Placed
from waferlab.cosim.rtl.tiled import build_engine
from waferlab.cosim.wse.backend import POSITION, WATCHPOINT_HIT, Bytes, Edge, Words
from waferlab.cosim.wse.backends.tiled import monitor
from waferlab.firmware.errors import RunError
from waferlab.firmware.grid import Mask
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import WAVELET, Direction
from waferlab.hdl.lib.component import Component
from waferlab.hdl.wse.tile import Tile

DEPARTURE = np.dtype([("wavelet", "u8"), ("x", "u2"), ("y", "u2"), ("side", "u4")])

_NO_MEMORY, _CHANGED_IN_SLEEP, _NO_REPLY = 1, 2, 3
_RESERVE_BYTES = 8 << 20  # given up when memory runs out, so that there is some to say so with


class Sleep(enum.IntEnum):
    """What becomes of a tile that is asleep."""

    SKIP = 0
    SIMULATE = 1
    CHECK = 2


class Progress(NamedTuple):
    """What a call of `advance` did, and then the state that it left. Grids' figures add up."""

    cycles: int = 0
    evaluated: int = 0  # tile-cycles
    received: int = 0
    unsent: int = 0
    busy: int = 0
    halted: int = 0


class _Outcome(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_uint32) for name in ("error", "x", "y", "variable"))


class Library:
    """A tile, compiled (or found in the cache) with the harness."""

    def __init__(self, arch: Arch, tile: Callable[..., Component], *, trace: bool) -> None:
        def make() -> Component:
            return monitor.MonitoredTile(arch, tile(arch, trace=True), keep_trace=trace)

        recipe = repr((arch, trace)) if tile is Tile else None
        rtl = Tile, monitor.MonitoredTile
        engine = build_engine(make, recipe, arch.sram_bytes, Path(__file__).parent, rtl)
        self.arch, self._state, self._registers = arch, engine.state, engine.registers
        self._reserve = [np.empty(_RESERVE_BYTES, np.uint8)]
        self._functions = ctypes.CDLL(str(engine.library))
        self.bytes_per_tile: int = self.call("bytes_per_tile")
        self.bytes_per_page: int = self.call("bytes_per_page")
        self.bytes_per_face: int = self.call("bytes_per_face")
        # They count for ever, but a program that does not read them cannot tell.
        counts = [at for at, name in enumerate(self._state) if name.startswith("tile.events.")]
        self.event_counts = np.array(counts, np.uint32)

    def registers(self) -> Iterator[Placed]:
        """Where each lies in what `Grid.states` gives."""
        for path, pieces in self._registers:
            yield (
                path,
                [(8 * self.call("state_offset", at) + bit, width) for at, bit, width in pieces],
            )

    def call(self, name: str, *arguments: Any, result: Any = ctypes.c_size_t) -> Any:
        """Every argument is as wide as a pointer: a number, or an array's address."""
        function = getattr(self._functions, name)
        function.restype = result
        numbers = (each.ctypes.data if isinstance(each, np.ndarray) else each for each in arguments)
        return function(*map(ctypes.c_size_t, numbers))

    def attempt(self, name: str, *arguments: Any) -> None:
        outcome = self.call(name, *arguments, result=_Outcome)
        pe = outcome.x, outcome.y
        if outcome.error == _NO_MEMORY:
            self._reserve.clear()
            raise RunError("the simulation has run out of memory")
        if outcome.error == _CHANGED_IN_SLEEP:
            raise RunError(
                f"PE {pe} changed {self._state[outcome.variable]} while it said that it was asleep"
            )
        if outcome.error == _NO_REPLY:
            raise RunError(
                f"no answer from PE {pe}: "
                "has the program rewritten the routes of the host's colors?"
            )


class Grid:
    """Coordinates are the whole mesh's, and must lie within `rows`. See mesh.h and harness.cpp."""

    def __init__(
        self, library: Library, width: int, height: int, rows: range, threads: int, sleep: Sleep
    ) -> None:
        self.rows, self._library, self._width = rows, library, width
        arch = library.arch
        colors = arch.colors, arch.command_color, arch.reply_color
        settings = np.array([width, height, rows.start, len(rows), threads, sleep, *colors], "u4")
        handle = np.zeros(1, np.uintp)
        library.attempt("mesh_open", handle, settings)
        self._mesh = int(handle[0])
        self._progress = np.zeros(len(Progress._fields), np.uint64)

    def close(self) -> None:
        self._library.call("mesh_close", self._mesh, result=None)

    def send(self, edge: Edge, color: int, words: Words) -> None:
        self._library.attempt("mesh_send", self._mesh, *edge, color, *_wavelets(color, words))

    def advance(self, time: int, hold: bool, cycles: int, work: int, wavelets: int) -> Progress:
        limits = cycles, work, wavelets
        self._library.attempt("mesh_advance", self._mesh, time, hold, *limits, self._progress)
        return Progress._make(self._progress.tolist())

    def waiting(self, color: int) -> NDArray[np.int64]:
        counts = np.empty(len(self.rows), np.int64)
        self._library.call("mesh_waiting", self._mesh, color, counts, result=None)
        return counts

    def set_backpressure(self, rows: Mask) -> None:
        own = np.ascontiguousarray(rows[self.rows.start : self.rows.stop])
        self._library.call("mesh_set_backpressure", self._mesh, own, result=None)

    def seek_repeat(self, cycles: int) -> None:
        ignored = self._library.event_counts
        self._library.call("mesh_seek_repeat", self._mesh, cycles, ignored, ignored.size)

    def repeats(self) -> bool:
        return bool(self._library.call("mesh_repeats", self._mesh))

    def set_watchpoints(self, pes: NDArray[Any], addresses: NDArray[np.intp]) -> None:
        bits = np.packbits(np.bincount(addresses) > 0, bitorder="little")
        pairs = np.ascontiguousarray(pes, np.uint32)
        self._library.attempt("mesh_set_watchpoints", self._mesh, pairs, len(pes), bits, len(bits))

    def watchpoint_hits(self, known: int) -> NDArray[Any]:
        """All of them, unless there are just the `known` number."""
        count = self._library.call("mesh_watchpoint_hits", self._mesh, 0)
        found = np.empty(0 if count == known else count, WATCHPOINT_HIT)
        if found.size:
            self._library.call("mesh_watchpoint_hits", self._mesh, found)
        return found

    def positions(self) -> NDArray[Any]:
        found = np.empty((len(self.rows), self._width), POSITION)
        self._library.call("mesh_positions", self._mesh, found, result=None)
        return found

    def departures(self) -> NDArray[Any]:
        return self._drain("mesh_departures").view(DEPARTURE)

    def traces(self) -> Words:
        return self._drain("mesh_traces").view(np.uint32)

    def trace_only(self, mask: Mask) -> None:
        own = np.ascontiguousarray(mask[self.rows.start : self.rows.stop])
        self._library.call("mesh_trace_only", self._mesh, own, result=None)

    def states(self, pes: NDArray[Any]) -> Bytes:
        """A row of bytes for each (x, y)."""
        states = np.empty((len(pes), self._library.call("bytes_of_state")), np.uint8)
        pairs = np.ascontiguousarray(pes, np.uint32)
        self._library.call("mesh_states", self._mesh, pairs, len(pes), states, result=None)
        return states

    def owned_bytes(self) -> int:
        """The SRAM that tiles have stopped sharing."""
        return int(self._library.call("mesh_owned_bytes", self._mesh))

    def poke(self, x: int, y: int, address: int, data: Bytes) -> None:
        rows, columns, size = data.shape
        same = not any(
            step for step, n in zip(data.strides, (rows, columns), strict=False) if n > 1
        )
        data = np.ascontiguousarray(data[0, 0] if same else data)
        self._library.attempt(
            "mesh_poke", self._mesh, x, y, columns, rows, address, data, size, same
        )

    def peek(self, x: int, y: int, address: int, shape: tuple[int, int, int]) -> Bytes:
        rows, columns, size = shape
        data = np.empty(shape, np.uint8)
        self._library.call("mesh_peek", self._mesh, x, y, columns, rows, address, data, size)
        return data

    def boot(self, time: int, pes: NDArray[Any], commands: Words) -> None:
        self._library.attempt("mesh_boot", self._mesh, time, *self._transaction(pes, commands))

    def ask(self, time: int, pes: NDArray[Any], commands: Words, count: int) -> NDArray[np.uint16]:
        values = np.zeros((len(pes), count), np.uint16)
        self._library.attempt(
            "mesh_ask", self._mesh, time, *self._transaction(pes, commands), values, count
        )
        return values

    def border(self, side: Direction) -> Bytes:
        faces = np.zeros(self._width * self._library.bytes_per_face, np.uint8)
        self._library.call("mesh_get_border", self._mesh, side, faces)
        return faces

    def set_border(self, side: Direction, faces: Bytes) -> None:
        self._library.call("mesh_set_border", self._mesh, side, faces)

    def _transaction(self, pes: NDArray[Any], commands: Words) -> tuple[Any, ...]:
        wavelets = _wavelets(self._library.arch.command_color, commands)
        return np.ascontiguousarray(pes, np.uint32), len(pes), *wavelets

    def _drain(self, name: str) -> Bytes:
        data = np.empty(self._library.call(name, self._mesh, 0), np.uint8)
        if data.size:
            self._library.call(name, self._mesh, data)
        return data


def _wavelets(color: int, words: Words) -> tuple[NDArray[np.uint64], int]:
    packed = np.asarray(words, np.uint64).ravel() | np.uint64(WAVELET.pack(color=color))
    return packed, len(packed)
