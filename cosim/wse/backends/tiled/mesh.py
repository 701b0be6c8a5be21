"""A band of the mesh's rows on the engine, with the host at its edges. See mesh.h."""

from ctypes import c_uint32
from typing import Any, NamedTuple

import numpy as np
from amaranth.lib.wiring import In, Out
from numpy.typing import NDArray

from waferlab.cosim.rtl.engine import plan
from waferlab.cosim.rtl.engine.compiler.cells import Slot, cells_for
from waferlab.cosim.rtl.engine.grid import Engine, Grid, SavedGrid, Sleep
from waferlab.cosim.rtl.engine.kinds import bundle_name
from waferlab.cosim.rtl.engine.library import FIRST_OWN_ERROR, Failure, Owned
from waferlab.cosim.rtl.engine.seating import faces_of
from waferlab.cosim.wse.backend import NOWHERE, POSITION, WATCHPOINT_HIT, Bytes, Edge, Words
from waferlab.cosim.wse.backends.tiled import monitor
from waferlab.cosim.wse.backends.tiled.tile import band, face
from waferlab.firmware.grid import Mask
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import EAST, NORTH, SOUTH, WAVELET, WEST, Direction

DEPARTURE = np.dtype([("wavelet", "u8"), ("x", "u2"), ("y", "u2"), ("side", "u4")])

_NO_REPLY = FIRST_OWN_ERROR
_NO_EDGES = np.zeros(0, np.uint32)  # on a side where the band meets another
_HIT = np.dtype([("seat", "u4"), ("pc", "u2"), ("address", "u2")])
_LINK = ("valid", "wavelet", "pending", "room1", "room2")
_Settings = plan.structure(
    (plan.Array, "edges"),
    (c_uint32 * 2 * len(_LINK), "fields"),
    (c_uint32, "chunks command_color reply_color west_given west_shown"),
    (plan.Slot * (len(monitor.WRITERS) * len(monitor.WRITE_PINS)), "writers"),
    (plan.Slot, "trace"),
)


class Progress(NamedTuple):
    """What a call of `advance` did, and then the state that it left. Bands' figures add up."""

    cycles: int = 0
    evaluated: int = 0  # tile-cycles
    received: int = 0
    unsent: int = 0
    busy: int = 0
    halted: int = 0


class Band:
    """Coordinates are the whole mesh's, and must lie within `rows`. Masks are of the whole mesh."""

    def __init__(
        self,
        engine: Engine,
        arch: Arch,
        size: tuple[int, int],
        rows: range,
        threads: int,
        sleep: Sleep,
    ) -> None:
        self.arch, self.size, self.rows = arch, size, rows
        self._library, self._kind = engine.library, engine.kinds[0]
        self.grid = Grid(
            engine,
            band(*size, rows),
            threads=threads,
            sleep=sleep,
            name_tile=lambda x, y: f"PE {x, y + rows.start}",
        )
        tiles = self._tiles = self.grid.floorplan.tiles
        self._rims = {WEST: tiles[:, 0], EAST: tiles[:, -1], NORTH: tiles[0], SOUTH: tiles[-1]}
        ends = {WEST: True, EAST: True, NORTH: rows.start == 0, SOUTH: rows.stop == size[1]}
        self._borders = {
            side: (self.grid.taps(rim, face(side)), self.grid.feeds(rim, face(side)))
            for side, rim in self._rims.items()
        }
        self._list_edges([side for side, is_edge in ends.items() if is_edge])
        handle = self.grid.created("mesh_open", self.grid.handle, self._settings())
        self._mesh = Owned(self._library, handle, "mesh_close")
        self._progress = np.zeros(len(Progress._fields), np.uint64)

    def _list_edges(self, sides: list[Direction]) -> None:
        taps, feeds = map(np.concatenate, zip(*map(self._borders.get, sides), strict=True))
        order = np.argsort(taps["seat"], kind="stable")
        self._edges = np.column_stack([taps["seat"], feeds["chunk"], taps["chunk"]])[order]
        counts = [len(self._rims[side]) for side in sides]
        numbers = np.split(np.argsort(order).astype(np.uint32), np.cumsum(counts)[:-1])
        self._edge_numbers = dict(zip(sides, numbers, strict=True))  # along each side
        self._exits = np.zeros(len(order), DEPARTURE)
        self._exits["x"], self._exits["y"] = self._places(self._edges[:, 0])
        self._exits["side"] = np.repeat(sides, counts)[order]

    def _settings(self) -> Any:
        kind, arch = self._kind, self.arch
        places = {
            port.rpartition("__")[2]: (bit, width)
            for port, (bundle, bit, width) in kind.map.bundled.items()
            if bundle == bundle_name(face(WEST), In)
        }
        (given, chunks), (shown, _) = (faces_of(kind, flow)[face(WEST)] for flow in (In, Out))
        pins = (f"{monitor.SCOPE}_{w}_{pin}" for w in monitor.WRITERS for pin in monitor.WRITE_PINS)
        return _Settings(
            (self._edges.ctypes.data, len(self._edges)),
            tuple(places[name] for name in _LINK),
            *(chunks, arch.command_color, arch.reply_color, given, shown),
            tuple(plan.slot(kind, pin) for pin in pins),
            plan.slot(kind, "trace_port"),
        )

    def close(self) -> None:
        self._mesh.close()
        self.grid.close()

    def tiles(self, mask: Mask) -> NDArray[np.intp]:
        """The grid's numbers for this band's PEs in `mask`, in reading order."""
        return np.flatnonzero(mask[self.rows.start : self.rows.stop])

    def rectangle(self, x: int, y: int, shape: tuple[int, ...]) -> NDArray[np.intp]:
        return self._tiles[y - self.rows.start :, x:][: shape[0], : shape[1]]

    def send(self, edge: Edge, color: int, words: Words) -> None:
        along = edge.y - self.rows.start if edge.side in (WEST, EAST) else edge.x
        self._attempt(
            "mesh_send", self._edge_numbers[edge.side][along], color, *_wavelets(color, words)
        )

    def advance(self, time: int, hold: bool, cycles: int, work: int, wavelets: int) -> Progress:
        self._attempt("mesh_advance", time, hold, cycles, work, wavelets, self._progress)
        return Progress._make(self._progress.tolist())

    def sample_next(self, mask: Mask) -> NDArray[np.uint16]:
        """An array in which the next `advance` puts a `Grid.sample` of each of those PEs."""
        self._sampled = self.grid.seats(self.tiles(mask))
        size = plan.cell_count(self._kind) + self._kind.map.passing
        self._samples = np.zeros((len(self._sampled), size), np.uint16)
        self._call("mesh_sample_next", self._sampled, len(self._sampled), self._samples)
        return self._samples

    def waiting(self, side: Direction, color: int) -> NDArray[np.int64]:
        edges = self._edge_numbers.get(side, _NO_EDGES)
        counts = np.empty(len(edges), np.int64)
        self._attempt("mesh_waiting", color, edges, len(edges), counts)
        return counts

    def set_backpressure(self, side: Direction, color: int, full: Mask) -> None:
        edges = self._edge_numbers.get(side, _NO_EDGES)
        own = np.ascontiguousarray(full[self.rows.start :] if side in (WEST, EAST) else full)
        self._call("mesh_set_backpressure", color, edges, len(edges), own)

    def seek_repeat(self, cycles: int) -> None:
        # They count for ever, but a program that does not read them cannot tell.
        counters = (slot for name, slot in self._kind.map.state if name.startswith("tile.events."))
        cells = sorted(slot.cell + at for slot in counters for at in range(cells_for(slot.width)))
        self._attempt("mesh_seek_repeat", cycles, np.array(cells, np.uint32), len(cells))

    def repeats(self) -> bool:
        return bool(self._call("mesh_repeats"))

    def set_watchpoints(self, mask: Mask, addresses: NDArray[np.intp]) -> None:
        bits = np.packbits(np.bincount(addresses) > 0, bitorder="little")
        seats = self.grid.seats(self.tiles(mask))
        self._attempt("mesh_set_watchpoints", seats, len(seats), bits, len(bits))

    def watchpoint_hits(self, known: int) -> NDArray[Any]:
        """All of them, in reading order, unless there are just the `known` number."""
        count = self._call("mesh_watchpoint_hits", 0)
        hits = np.empty(0 if count == known else count, _HIT)
        if hits.size:
            self._call("mesh_watchpoint_hits", hits)
        found = np.empty(len(hits), WATCHPOINT_HIT)
        found["x"], found["y"] = self._places(hits["seat"])
        found["pc"], found["address"] = hits["pc"], hits["address"]
        return found[np.lexsort((found["x"], found["y"]))]

    def positions(self) -> NDArray[Any]:
        state, scope = dict(self._kind.map.state), f"tile.{monitor.SCOPE}"
        working = self._kind.map.ports[f"{monitor.SCOPE}_working"]
        slots = [state[f"{scope}.pc"], working, state[f"{scope}.live"]]
        found, busy = np.empty(self._tiles.size, POSITION), np.empty(self._tiles.size, np.uint8)
        found["pc"], found["working"], live = self.grid.values(self._tiles, slots).T
        self._call("mesh_busy", self.grid.seats(self._tiles), len(busy), busy)
        found["busy"], found["thread_pc"] = busy, NOWHERE
        pcs, first_live = state[f"{scope}.thread_pcs"], live & -live
        for thread in range(pcs.depth):
            tiles = np.flatnonzero(first_live == 1 << thread)
            row = Slot(pcs.cell + thread * pcs.stride, pcs.width)
            found["thread_pc"][tiles] = self.grid.values(tiles, [row])[:, 0]
        return found.reshape(self._tiles.shape)

    def departures(self) -> NDArray[Any]:
        wavelets, edges = self._drain("mesh_departures").view(np.uint64).reshape(-1, 2).T
        found: NDArray[Any] = self._exits[edges]
        found["wavelet"] = wavelets
        return found

    def traces(self) -> Words:
        """A row for each awake PE and cycle, in order: the call's cycle, x, y and its word."""
        words = -(-self._kind.map.ports["trace_port"].width // 32)
        records = self._drain("mesh_traces").view(np.uint32).reshape(-1, 2 + words)
        x, y = self._places(records[:, 1])
        rows = np.column_stack([records[:, 0], x, y, records[:, 2:]]).astype(np.uint32)
        return rows[np.lexsort((x, y, records[:, 0]))]

    def trace_only(self, mask: Mask) -> None:
        seats = self.grid.seats(self.tiles(~mask))
        self._attempt("mesh_leave_untraced", seats, len(seats))

    def boot(self, time: int, tiles: NDArray[np.intp], commands: Words) -> None:
        """The first is given the commands, and the others take its state."""
        self.ask(time, tiles[:1], commands, 0)
        if len(tiles) > 1:
            self.grid.copy_state(tiles[0], tiles[1:])

    def ask(
        self, time: int, tiles: NDArray[np.intp], commands: Words, count: int
    ) -> NDArray[np.uint16]:
        values, seats = np.zeros((len(tiles), count), np.uint16), self.grid.seats(tiles)
        wavelets = _wavelets(self.arch.command_color, commands)
        self._attempt("mesh_ask", time, seats, len(seats), *wavelets, values, count)
        return values

    def border(self, side: Direction) -> Bytes:
        """What the first or the last row shows to the north or the south."""
        return self.grid.shown(self._borders[side][0])

    def set_border(self, side: Direction, faces: Bytes) -> None:
        self.grid.present(self._borders[side][1], faces)

    def save(self) -> tuple[SavedGrid, Owned]:
        handle = self.grid.created("mesh_save", self._mesh.handle)
        return self.grid.save(), Owned(self._library, handle, "mesh_forget")

    def restore(self, saved: tuple[SavedGrid, Owned]) -> None:
        self.grid.restore(saved[0])
        self._attempt("mesh_restore", saved[1].handle)

    def _places(self, seats: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        y, x = np.divmod(self.grid.seating.tile_in[seats], self._tiles.shape[1])
        return x, y + self.rows.start

    def _call(self, name: str, *arguments: Any) -> Any:
        return self._library.call(name, self._mesh.handle, *arguments)

    def _attempt(self, name: str, *arguments: Any) -> None:
        self._library.attempt(self._explain, name, self._mesh.handle, *arguments)

    def _explain(self, failure: Failure) -> str:
        if failure.error != _NO_REPLY:
            return self.grid.explain(failure)
        return (
            f"no answer from {self.grid.named(failure.seat)}: "
            "has the program rewritten the routes of the host's colors?"
        )

    def _drain(self, name: str) -> Bytes:
        data = np.empty(self._call(name, 0), np.uint8)
        if data.size:
            self._call(name, data)
        return data


def _wavelets(color: int, words: Words) -> tuple[NDArray[np.uint64], int]:
    packed = np.asarray(words, np.uint64).ravel() | np.uint64(WAVELET.pack(color=color))
    return packed, len(packed)
