"""A chip on the engine, whose host meets each tile at a port of its own.

A kind may have these ports, which are named as in Verilog:

- `trace_port`, which is gathered in each cycle in which the tile is awake;
- the face `STATUS`, which shows the word that the fixed input `SELECT` names;
- the face `ALERT`, of at most 16 bits, which ends a run after the cycle that raises it;
- further faces, which the host pulses.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any, NamedTuple, Protocol

import numpy as np
from amaranth.lib.wiring import Out
from numpy.typing import NDArray

from waferlab.cosim.record.trace import Batch, TraceSink
from waferlab.cosim.rtl.engine import plan
from waferlab.cosim.rtl.engine.compiler.cells import CELL_BITS
from waferlab.cosim.rtl.engine.floorplan import Floorplan
from waferlab.cosim.rtl.engine.grid import Engine, Grid, Sleep, face_bytes
from waferlab.cosim.rtl.engine.kinds import bundle_name
from waferlab.cosim.rtl.engine.library import HEADERS
from waferlab.cosim.rtl.engine.probe import Probe

HARNESS = HEADERS / "hosted.cpp"
SELECT, STATUS, ALERT = "host__select", "host__status", "host__alert"

_TRACE = "trace_port"
_HEAD_BYTES = 8  # of a row of traces: its cycle and its seat
_TALLY_WORDS = 8
_AT_ONCE = 4096  # cycles, after which Ctrl-C is heard
_MOST_ROWS = 1 << 15  # of traces, that are held at once
_SETTLING = 8  # cycles, which are ample to come to rest after a reset

Words = list[dict[Any, int]]  # the traces of a cycle: for each kind, by its tiles' keys


class Part(Protocol):
    """A tile, as a machine knows it."""

    @property
    def key(self) -> Any: ...

    @property
    def name(self) -> str: ...


class Stretch(NamedTuple):
    first: int  # its first cycle
    cycles: int
    asleep: bool
    alerts: list[tuple[Any, int]]  # each part that shows one, in their order
    traces: list[Words]  # of each cycle, if the kinds have them


@contextmanager
def open_hosted(
    engine: Engine, parts: Sequence[Part], layout: Floorplan, threads: int | None, sleep: str | None
) -> Iterator["HostedGrid"]:
    """The `parts` stand in one row. `sleep` is as the option of that name."""
    skipping = Sleep[(sleep or "skip").upper()]
    grid = Grid(
        engine, layout, threads=threads, sleep=skipping, name_tile=lambda x, _: parts[x].name
    )
    with closing(grid):
        yield HostedGrid(grid, parts)


class HostedGrid:
    """It has come to rest after its reset, and its engine's harness is `HARNESS`."""

    def __init__(self, grid: Grid, parts: Sequence[Part]) -> None:
        self.grid, self._parts = grid, parts
        self.tiles = {part: number for number, part in enumerate(parts)}
        self._kinds: list[int] = grid.floorplan.kinds.ravel().tolist()
        self._seats: list[int] = grid.seats(range(len(parts))).tolist()
        self._seated = {seat: tile for tile, seat in enumerate(self._seats)}
        ports = _TRACE, bundle_name(ALERT, Out)
        watched = [[plan.slot(kind, port) for port in ports] for kind in grid.engine.kinds]
        self._watched = np.array(watched, np.uint32)
        self._sizes = [-(-width // CELL_BITS) * CELL_BITS // 8 for (_, width, _), _ in watched]
        self._stride = -(-max(self._sizes) // 4) * 4  # a Batch has words of 32 bits
        self._rows = np.zeros(0, np.uint8)
        self._alerts = np.zeros((len(parts), 2), np.uint32)
        self._counts = np.zeros(3, np.uint64)
        groups = max(self._seats) // grid.engine.library.lanes + 1
        self._tallies = np.zeros((groups, _TALLY_WORDS), np.uint64)
        self._feeds: dict[tuple[Part, str], tuple[NDArray[Any], int]] = {}
        self._sink: TraceSink | None = None
        self._tile_at = np.zeros(max(self._seats) + 1, np.int64)
        self._tile_at[self._seats] = range(len(parts))
        # Each is lent the traces, with the parts' numbers as `x`. That is far quicker than `Words`.
        self.takers: Sequence[Callable[[Batch], object]] = ()
        self.gives_words = True
        grid.run(_SETTLING)
        grid.cycle = 0

    def sample_for(self, sink: TraceSink, part_at: Callable[[int, int], Part]) -> None:
        """Give it the signals of its `sampled` places, whose kind must be the first, and probed."""
        self._sink, self._probe = sink, Probe(self.grid.engine.kinds[0])
        self._sampled = [self.tiles[part_at(x, y)] for y, x in np.argwhere(sink.sampled).tolist()]
        sink.name_signals(self._probe.signals())

    @property
    def awake_cycles(self) -> list[int]:
        """Since reset, summed over the tiles of each kind."""
        totals, lanes = [0] * len(self._sizes), self.grid.engine.library.lanes
        groups = {seat // lanes: kind for seat, kind in zip(self._seats, self._kinds, strict=True)}
        for group, kind in groups.items():
            totals[kind] += int(self._tallies[group, 0])
        return totals

    def poke(self, parts: Sequence[Part], memory: int, address: int, data: bytes) -> None:
        """Several tiles share the pages that they are given."""
        row, tiles = np.frombuffer(data, np.uint8), [self.tiles[part] for part in parts]
        self.grid.poke(tiles, address, row if len(tiles) > 1 else row[None], memory)

    def peek(self, part: Part, memory: int, address: int, size: int) -> bytes:
        return self.grid.peek(self.tiles[part], address, size, memory).tobytes()

    def advance(self, cycles: int, pulses: Mapping[tuple[Any, str], int]) -> Stretch:
        """In the first cycle, parts are shown the `pulses` at those faces."""
        first, asleep = self.grid.cycle, False
        alerts: list[tuple[Any, int]] = []
        traces: list[Words] = []
        if pulses:
            self._present(pulses)
            asleep = self._run(1, alerts, traces)
            self._present(dict.fromkeys(pulses, 0))
        while not asleep and not alerts and (left := first + cycles - self.grid.cycle):
            asleep = self._run(min(left, _AT_ONCE), alerts, traces)
        return Stretch(first, self.grid.cycle - first, asleep, alerts, traces)

    def skip(self, cycles: int) -> None:
        """Let time pass while it is asleep."""
        self.grid.cycle += cycles

    def ask(self, part: Part, words: Sequence[int]) -> list[int]:
        """Those words of its status."""
        tile = self.tiles[part]
        ports = self.grid.engine.kinds[self._kinds[tile]].map.ports
        status = ports[bundle_name(STATUS, Out)]
        cells = np.zeros((len(words), -(-status.width // CELL_BITS)), "<u2")
        self.grid.attempt(
            *("hosted_ask", self.grid.handle, self._seats[tile]),
            *(ports[SELECT].cell, np.array(words, np.uint16), len(words)),
            *(status.cell, cells.shape[1], cells),
        )
        return [int.from_bytes(row.tobytes(), "little") for row in cells]

    def _present(self, pulses: Mapping[tuple[Any, str], int]) -> None:
        for (part, face), value in pulses.items():
            if (part, face) not in self._feeds:
                feed = self.grid.feeds(self.tiles[part], face)
                self._feeds[part, face] = feed, face_bytes(feed)
            feed, size = self._feeds[part, face]
            self.grid.present(feed, np.frombuffer(value.to_bytes(size, "little"), np.uint8))

    def _run(self, cycles: int, alerts: list[tuple[Any, int]], traces: list[Words]) -> bool:
        """Some of those cycles, at least one. Returns whether the chip has fallen asleep."""
        grid, sink, samples = self.grid, self._sink, None
        if sink and grid.cycle in sink.window:
            cycles, samples = 1, np.array([grid.sample(tile) for tile in self._sampled])
        elif sink and grid.cycle < sink.window.start:
            cycles = min(cycles, sink.window.start - grid.cycle)
        if self._stride:
            cycles = min(cycles, -(-_MOST_ROWS // len(self._parts)))
        size = (_HEAD_BYTES + self._stride) * len(self._parts) * cycles if self._stride else 0
        if size > len(self._rows):
            self._rows = np.zeros(size, np.uint8)
        grid.attempt(
            *("hosted_run", grid.handle, grid.cycle, cycles, self._watched),
            *(self._stride, self._rows, self._alerts, self._counts, self._tallies),
        )
        done, rows, alerted = self._counts.tolist()
        if sink and samples is not None and done:
            sink.sample(grid.cycle, self._probe.values(samples))
        for take in self.takers:
            take(self._batch(rows))
        if self._stride and self.gives_words:
            traces += self._traces(done, rows)
        shown = sorted((self._seated[seat], bits) for seat, bits in self._alerts[:alerted].tolist())
        alerts += [(self._parts[tile], bits) for tile, bits in shown]
        grid.cycle += done
        return bool(done < cycles and not alerted)

    def _batch(self, count: int) -> Batch:
        step = _HEAD_BYTES + self._stride
        rows = self._rows[: count * step].reshape(count, step).view(np.uint32)
        cycles, tiles = rows[:, 0].astype(np.int64) + self.grid.cycle, self._tile_at[rows[:, 1]]
        return Batch(cycles, tiles, np.zeros_like(tiles), rows[:, _HEAD_BYTES // 4 :])

    def _traces(self, cycles: int, count: int) -> list[Words]:
        words: list[Words] = [[{} for _ in self._sizes] for _ in range(cycles)]
        step, rows = _HEAD_BYTES + self._stride, self._rows.data
        heads = self._rows[: count * step].reshape(count, step)[:, :_HEAD_BYTES].view("<u4")
        # Threads leave the rows in any order, which no observer should be able to tell.
        order = np.lexsort(heads.T[::-1])
        for row, (cycle, seat) in zip(order.tolist(), heads[order].tolist(), strict=True):
            tile, first = self._seated[seat], row * step + _HEAD_BYTES
            kind = self._kinds[tile]
            word = int.from_bytes(rows[first : first + self._sizes[kind]], "little")
            words[cycle][kind][self._parts[tile].key] = word
        return words
