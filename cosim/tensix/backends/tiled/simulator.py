"""A chip on the tiled engine."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import numpy as np

from waferlab.cosim.record.trace import TraceSink
from waferlab.cosim.rtl.engine import plan
from waferlab.cosim.rtl.engine.compiler.cells import CELL_BITS
from waferlab.cosim.rtl.engine.grid import CHUNK_BYTES, Grid, Sleep
from waferlab.cosim.rtl.engine.probe import Probe
from waferlab.cosim.run.options import RunOptions
from waferlab.cosim.tensix.backend import Memory, Progress, Traces
from waferlab.cosim.tensix.backends.rtl import Pulses
from waferlab.cosim.tensix.backends.tiled import kinds
from waferlab.firmware.grid import PE
from waferlab.firmware.tensix.arch import DRAM_CHANNELS
from waferlab.firmware.tensix.floorplan import Floorplan, Place
from waferlab.hdl.tensix.parts import DRAM, KINDS, ROUTER, WORKER, Part
from waferlab.hdl.tensix.status import STATUS_BITS
from waferlab.hdl.tensix.worker import Worker

_TRACE = "trace_port"
_HEAD_BYTES = 8  # of a row of traces: its cycle and its seat
_AT_ONCE = 4096  # cycles, after which Ctrl-C is heard
_SETTLING = 8  # cycles, which are ample to come to rest after a reset


@contextmanager
def open_tiled(
    floorplan: Floorplan, options: RunOptions, *, trace: bool, sink: TraceSink | None
) -> Iterator["TiledChip"]:
    """Compile what the cache lacks. The `sink` is given the signals of its `sampled` workers."""
    tile, lanes = options.tile or Worker, options.lanes or 16
    engine = kinds.chip_engine(floorplan.arch, tile, lanes, trace=trace, probed=sink is not None)
    tiles, layout = kinds.lay_out(floorplan)
    sleep = Sleep[(options.sleep or "skip").upper()]
    grid = Grid(
        engine, layout, threads=options.threads, sleep=sleep, name_tile=lambda x, _: tiles[x].name
    )
    with closing(grid):
        yield TiledChip(grid, tiles, sink)


class TiledChip:
    """A `Simulator`. It gives traces if its kinds have them."""

    def __init__(self, grid: Grid, tiles: Sequence[Part], sink: TraceSink | None) -> None:
        self.grid, self._sink = grid, sink
        self._tiles = {part: number for number, part in enumerate(tiles)}
        self._worker, self._router, _ = compiled = grid.engine.kinds
        self._slots = np.array([plan.slot(kind, _TRACE) for kind in compiled], np.uint32)
        sizes = [-(-width // CELL_BITS) * CELL_BITS // 8 for width in self._slots[:, 1].tolist()]
        self._stride = max(sizes)
        self._seated = {
            seat: (KINDS.index(part.kind), part.key, sizes[KINDS.index(part.kind)])
            for seat, part in zip(grid.seats(range(len(tiles))).tolist(), tiles, strict=True)
        }
        self._rows = np.zeros(0, np.uint8)
        lanes = grid.engine.library.lanes
        self._groups = {seat // lanes: KINDS[kind] for seat, (kind, *_) in self._seated.items()}
        self._tallies = np.zeros(max(self._groups) + 1, np.uint64)
        grid.run(_SETTLING)
        grid.cycle = 0
        if sink:
            self._probe = Probe(self._worker)
            chosen = np.argwhere(sink.sampled).tolist()
            self._sampled = [self._tiles[Part(WORKER, (x, y))] for y, x in chosen]
            sink.name_signals(self._probe.signals())

    @property
    def awake_cycles(self) -> dict[str, int]:
        """Since reset, summed over the tiles of each kind."""
        totals = dict.fromkeys(KINDS, 0)
        for group, kind in self._groups.items():
            totals[kind] += int(self._tallies[group])
        return totals

    def poke(self, memories: Sequence[Memory], address: int, data: bytes) -> None:
        alike = defaultdict(list)
        for memory in memories:
            tile, number = self._find(memory)
            alike[memory.kind, number].append(tile)
        for (_, number), tiles in alike.items():
            row = np.frombuffer(data, np.uint8)
            self.grid.poke(tiles, address, row if len(tiles) > 1 else row[None], number)

    def peek(self, memory: Memory, address: int, size: int) -> bytes:
        tile, number = self._find(memory)
        return self.grid.peek(tile, address, size, number).tobytes()

    def advance(self, cycles: int, pulses: Pulses) -> tuple[Progress, list[Traces]]:
        traces: list[Traces] = []
        first, asleep = self.grid.cycle, False
        if pulses:
            self._present(pulses)
            asleep = self._run(1, traces)
            self._present(dict.fromkeys(pulses, (0, 0)))
        while not asleep and (left := first + cycles - self.grid.cycle):
            asleep = self._run(min(left, _AT_ONCE), traces)
        totals = self.grid.totals()
        progress = Progress(self.grid.cycle - first, asleep, bool(totals.busy), bool(totals.halted))
        return progress, traces

    def ask(self, pe: PE, words: Sequence[int]) -> list[int]:
        ports, size = self._worker.map.ports, STATUS_BITS // CELL_BITS
        bundle, *_ = self._worker.map.bundled[kinds.STATUS]
        cells = np.zeros((len(words), size), "<u2")
        self.grid.attempt(
            *("chip_ask", self.grid.handle, self.grid.seats(self._tiles[Part(WORKER, pe)])[0]),
            *(ports[kinds.SELECT].cell, np.array(words, np.uint16), len(words)),
            *(ports[bundle].cell, size, cells),
        )
        return [int.from_bytes(row.tobytes(), "little") for row in cells]

    def link_flits(self) -> dict[tuple[Place, int, int], int]:
        routers = {part.key: tile for part, tile in self._tiles.items() if part.kind == ROUTER}
        registers = dict(self._router.map.state)
        slots = [registers[f"tile.{name}"] for name in kinds.FLITS]
        counts = self.grid.values([*routers.values()], slots).tolist()
        return {
            (place, noc, leg): count
            for (place, noc), own in zip(routers, counts, strict=True)
            for leg, count in enumerate(own)
        }

    def _find(self, memory: Memory) -> tuple[int, int]:
        """Its tile, and its number there."""
        if isinstance(memory.owner, tuple):
            number = kinds.memory_number(memory.kind, memory.core)
            return self._tiles[Part(WORKER, memory.owner)], number
        group, channel = divmod(memory.owner, DRAM_CHANNELS)
        return self._tiles[Part(DRAM, group)], channel

    def _present(self, pulses: Pulses) -> None:
        tiles = [self._tiles[Part(WORKER, pe)] for pe in pulses]
        for face, masks in zip(kinds.PULSES, zip(*pulses.values(), strict=True), strict=True):
            faces = np.zeros((len(tiles), CHUNK_BYTES), np.uint8)
            faces[:, 0] = masks
            self.grid.present(self.grid.feeds(tiles, face), faces)

    def _run(self, cycles: int, traces: list[Traces]) -> bool:
        """Some of those cycles, at least one. Returns whether the chip has fallen asleep."""
        grid, sink, samples = self.grid, self._sink, None
        if sink and grid.cycle in sink.window:
            cycles, samples = 1, np.array([grid.sample(tile) for tile in self._sampled])
        elif sink and grid.cycle < sink.window.start:
            cycles = min(cycles, sink.window.start - grid.cycle)
        size = (_HEAD_BYTES + self._stride) * len(self._tiles) * cycles if self._stride else 0
        if size > len(self._rows):
            self._rows = np.zeros(size, np.uint8)
        counts = np.zeros(2, np.uint64)
        grid.attempt(
            *("chip_run", grid.handle, grid.cycle, cycles),
            *(self._slots if self._stride else 0, self._stride, self._rows, counts, self._tallies),
        )
        done, rows = counts.tolist()
        if sink and samples is not None and done:
            sink.sample(grid.cycle, self._probe.values(samples))
        if self._stride:
            traces += self._traces(done, rows)
        grid.cycle += done
        return bool(done < cycles)

    def _traces(self, cycles: int, count: int) -> Iterator[Traces]:
        words: list[list[dict[Any, int]]] = [[{} for _ in KINDS] for _ in range(cycles)]
        step, rows = _HEAD_BYTES + self._stride, self._rows.data
        heads = self._rows[: count * step].reshape(count, step)[:, :_HEAD_BYTES].view("<u4")
        # Threads leave the rows in any order, which no observer should be able to tell.
        order = np.lexsort(heads.T[::-1])
        for row, (cycle, seat) in zip(order.tolist(), heads[order].tolist(), strict=True):
            (kind, key, size), first = self._seated[seat], row * step + _HEAD_BYTES
            words[cycle][kind][key] = int.from_bytes(rows[first : first + size], "little")
        for cycle, (workers, routers, dram) in enumerate(words, self.grid.cycle):
            yield Traces(cycle, workers, dram, routers)
