"""Gives each tile a lane of a group, and each face a place on the board. See plan.h."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from amaranth.lib.wiring import Flow, In, Out
from numpy.typing import NDArray

from waferlab.cosim.rtl.engine.compiler.cells import CELL_BITS, cells_for, chunks_for
from waferlab.cosim.rtl.engine.floorplan import Floorplan, Tiles
from waferlab.cosim.rtl.engine.kinds import CompiledKind, bundle_name
from waferlab.firmware.errors import InputError

NOBODY, BUS = 0xFFFF_FFFF, 1 << 31
GROUP = np.dtype(
    [(n, "u4") for n in ("kind", "taken", "first_chunk", "sources", "readers", "fixed")]
)
SPOT = np.dtype([(name, "u4") for name in ("chunk", "chunks", "seat")])

# Neighbours are mostly awake together, and do alike, so a group is a block: (columns, rows).
_BLOCKS = {1: (1, 1), 8: (2, 4), 16: (4, 4), 32: (4, 8)}

Numbers = NDArray[np.uint32]


class _Face(NamedTuple):
    """For each tile. Where it lacks the face, or nothing goes that way, that is NOBODY."""

    given: Numbers  # the chunk that it reads
    shown: Numbers
    reader: Numbers


def faces_of(kind: CompiledKind, flow: Flow) -> dict[str, tuple[int, int]]:
    """The first cell and the number of chunks of each face at which something goes that way."""
    slots = {face: kind.map.ports.get(bundle_name(face, flow)) for face in kind.kind.faces}
    return {face: (slot.cell, chunks_for(slot.width)) for face, slot in slots.items() if slot}


def fixed_cells(kind: CompiledKind) -> list[tuple[str, int]]:
    """Each cell of an input that never changes, as its port and its place there."""
    ports = kind.map.ports
    return [(port, at) for port in kind.kind.fixed for at in range(cells_for(ports[port].width))]


class Seating:
    def __init__(self, plan: Floorplan, kinds: Sequence[CompiledKind], lanes: int) -> None:
        self._plan, self._kinds, self._lanes = plan, kinds, lanes
        self._kind_of = plan.kinds.ravel()
        if not plan.kinds.size or not 0 <= plan.kinds.min() <= plan.kinds.max() < len(kinds):
            raise InputError(f"a floorplan needs a tile, and kinds from 0 to {len(kinds) - 1}")
        self.seats = np.zeros(plan.kinds.shape, np.uint32)
        # As [group, lane] for each kind. An empty lane has -1.
        self._tiles = [self._grouped(number) for number in range(len(kinds))]
        self.tile_in = np.concatenate(self._tiles).ravel()
        self.seats.flat[self.tile_in[self.tile_in >= 0]] = np.flatnonzero(self.tile_in >= 0)

        # An empty lane reads the first chunks, which stay zero.
        self.chunks = max([0, *(size for k in kinds for _, size in faces_of(k, In).values())])
        names = dict.fromkeys(face for kind in kinds for face in kind.kind.faces)
        nobody = np.full((3, plan.kinds.size), NOBODY, np.uint32)
        self._faces = {name: _Face(*nobody.copy()) for name in names}
        self._first_chunks = [self._place_outputs(number) for number in range(len(kinds))]
        for tiles, face, others, other_face in plan.links:
            self._link(tiles, face, others, other_face)
            self._link(others, other_face, tiles, face)
        self.buses, self.bus_members = self._add_buses()
        self._first_outside = self.chunks
        for number, kind in enumerate(kinds):
            for face, (_, size) in faces_of(kind, In).items():
                given = self._faces[face].given
                alone = (self._kind_of == number) & (given == NOBODY)
                given[alone] = self._take(int(alone.sum()), size)

    def spots(self, tiles: Tiles, face: str, flow: Flow) -> NDArray[Any]:
        """What those tiles show there, or are given from outside, as `SPOT`s."""
        found = np.zeros(len(tiles), SPOT)
        sizes = np.array([faces_of(kind, flow).get(face, (0, 0))[1] for kind in self._kinds])
        if face not in self._faces:
            raise InputError(f"no tile has a face {face}")
        found["chunk"] = (self._faces[face].given if flow == In else self._faces[face].shown)[tiles]
        found["chunks"], found["seat"] = sizes[self._kind_of[tiles]], self.seats.ravel()[tiles]
        if flow == In and (found["chunk"] < self._first_outside).any():
            raise InputError(f"the face {face} of one of those tiles does not meet the outside")
        return found

    def tables(self) -> tuple[NDArray[Any], Numbers, Numbers, NDArray[np.uint16]]:
        """The `groups`, `sources`, `readers` and `fixed` of a `Plan`."""
        groups, starts = [], dict.fromkeys(("sources", "readers", "fixed"), 0)
        parts: dict[str, list[NDArray[Any]]] = {name: [] for name in starts}
        for number, (kind, tiles) in enumerate(zip(self._kinds, self._tiles, strict=True)):
            own = np.zeros(len(tiles), GROUP)
            own["kind"], own["first_chunk"] = number, self._first_chunks[number]
            own["taken"] = (tiles >= 0) @ (1 << np.arange(self._lanes))
            columns: dict[str, list[NDArray[Any]]] = {
                "sources": [self._faces[face].given for face in faces_of(kind, In)],
                "readers": [self._faces[face].reader for face in faces_of(kind, Out)],
                "fixed": [self._fixed(kind, *each) for each in fixed_cells(kind)],
            }
            for name, by_tile in columns.items():
                table = np.zeros((len(tiles), len(by_tile), self._lanes), np.uint32)
                for at, values in enumerate(by_tile):
                    table[:, at] = np.where(tiles >= 0, values[tiles], 0)
                own[name] = starts[name] + np.arange(len(tiles)) * len(by_tile) * self._lanes
                starts[name] += table.size
                parts[name].append(table.ravel())
            groups.append(own)
        sources, readers, fixed = map(np.concatenate, parts.values())
        return np.concatenate(groups), sources, readers, fixed.astype(np.uint16)

    def _grouped(self, kind: int) -> Tiles:
        """Whole blocks stay whole. The tiles of the others fill groups in turn."""
        (columns, rows), tiles = _BLOCKS[self._lanes], np.flatnonzero(self._kind_of == kind)
        if self._kinds[kind].kind.solitary:
            return np.pad(tiles[:, None], ((0, 0), (0, self._lanes - 1)), constant_values=-1)
        y, x = np.divmod(tiles, self._plan.kinds.shape[1])
        block = y // rows * self._plan.kinds.shape[1] + x // columns
        is_partial = np.bincount(block, minlength=1)[block] < self._lanes
        order = tiles[np.lexsort((block, is_partial))]
        return np.pad(order, (0, -len(order) % self._lanes), constant_values=-1).reshape(
            -1, self._lanes
        )

    def _take(self, count: int, size: int) -> NDArray[np.intp]:
        first, self.chunks = self.chunks, self.chunks + count * size
        return first + size * np.arange(count)

    def _place_outputs(self, kind: int) -> NDArray[np.intp]:
        tiles, outputs = self._tiles[kind], faces_of(self._kinds[kind], Out)
        firsts = self._take(len(tiles), self._lanes * sum(size for _, size in outputs.values()))
        start = firsts[:, None]
        for face, (_, size) in outputs.items():
            chunks = start + size * np.arange(self._lanes)
            self._faces[face].shown[tiles[tiles >= 0]] = chunks[tiles >= 0]
            start = start + size * self._lanes
        return firsts

    def _link(self, senders: Tiles, face: str, readers: Tiles, other_face: str) -> None:
        has = [self._have(senders, face), self._have(readers, other_face)]
        senders, readers = senders[has[0] & has[1]], readers[has[0] & has[1]]
        pairs = self._kind_of[senders] * len(self._kinds) + self._kind_of[readers]
        for pair in np.flatnonzero(np.bincount(pairs)).tolist():
            sender, reader = divmod(pair, len(self._kinds))
            self._check_match(sender, face, reader, other_face)
        if len(senders):
            own, other = self._faces[face], self._faces[other_face]
            self._give(other_face, readers, own.shown[senders])
            goes = other.given[readers] != NOBODY
            own.reader[senders[goes]] = self.seats.ravel()[readers[goes]]

    def _add_buses(self) -> tuple[Numbers, Numbers]:
        buses: list[tuple[int, ...]] = []
        members: list[int] = []
        for speaking, face, listening, other_face in self._plan.buses:
            for row, other_row in zip(speaking, listening, strict=True):
                speakers = row[self._have(row, face)]
                listeners = other_row[self._have(other_row, other_face)]
                kinds = (np.unique(self._kind_of[each]) for each in (speakers, listeners))
                for speaker, listener in product(*kinds):
                    self._check_match(speaker, face, listener, other_face)
                if not (len(speakers) and len(listeners)):
                    continue
                own, reader = self._faces[face], self._kinds[self._kind_of[listeners[0]]]
                if size := faces_of(reader, In).get(other_face, (0, 0))[1]:
                    (chunk,) = self._take(1, size)
                    self._give(other_face, listeners, chunk)
                    own.reader[speakers] = BUS | len(buses)
                    buses.append((chunk, size, len(members), len(speakers), len(listeners)))
                    members += [*own.shown[speakers], *self.seats.ravel()[listeners]]
        return np.array(buses, np.uint32), np.array(members, np.uint32)

    def _give(self, face: str, tiles: Tiles, chunks: Any) -> None:
        given = self._faces[face].given
        if (given[tiles] != NOBODY).any() or np.bincount(tiles).max() > 1:
            raise InputError(f"a tile's face {face} is joined to more than one thing")
        given[tiles] = chunks

    def _have(self, tiles: Tiles, face: str) -> NDArray[np.bool_]:
        return np.array([face in kind.kind.faces for kind in self._kinds])[self._kind_of[tiles]]

    def _check_match(self, sender: int, face: str, reader: int, other_face: str) -> None:
        shown, read = (
            self._kinds[sender].fields(face, Out),
            self._kinds[reader].fields(other_face, In),
        )
        if shown != read:
            raise InputError(
                f"the face {face} of kind {sender} shows {dict(shown)}, "
                f"but the face {other_face} of kind {reader} reads {dict(read)}"
            )

    def _fixed(self, kind: CompiledKind, port: str, cell: int) -> NDArray[np.uint16]:
        if port not in self._plan.fixed:
            raise InputError(f"the floorplan does not fix the input {port}")
        slot = kind.map.ports[port]
        values = self._plan.fixed[port].ravel().astype(np.uint64) & np.uint64((1 << slot.width) - 1)
        return (-values if slot.is_flag else values >> np.uint64(CELL_BITS * cell)).astype(
            np.uint16
        )
