"""A chip on the tiled engine."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from waferlab.cosim.record.trace import TraceSink
from waferlab.cosim.rtl.engine.hosted import HostedGrid, open_hosted
from waferlab.cosim.run.options import RunOptions
from waferlab.cosim.tensix.backend import Memory, Progress, Traces
from waferlab.cosim.tensix.backends.rtl import Pulses
from waferlab.cosim.tensix.backends.tiled import kinds
from waferlab.firmware.grid import PE
from waferlab.firmware.tensix.arch import DRAM_CHANNELS
from waferlab.firmware.tensix.floorplan import Floorplan, Place
from waferlab.hdl.tensix.parts import DRAM, KINDS, ROUTER, WORKER, Part
from waferlab.hdl.tensix.worker import Worker


@contextmanager
def open_tiled(
    floorplan: Floorplan, options: RunOptions, *, trace: bool, sink: TraceSink | None
) -> Iterator["TiledChip"]:
    """Compile what the cache lacks. The `sink` is given the signals of its `sampled` workers."""
    tile, lanes = options.tile or Worker, options.lanes or 16
    engine = kinds.chip_engine(floorplan.arch, tile, lanes, trace=trace, probed=sink is not None)
    parts, layout = kinds.lay_out(floorplan)
    with open_hosted(engine, parts, layout, options.threads, options.sleep) as hosted:
        if sink:
            hosted.sample_for(sink, lambda x, y: Part(WORKER, (x, y)))
        yield TiledChip(hosted, parts)


class TiledChip:
    """A `Simulator`. It gives traces if its kinds have them."""

    def __init__(self, hosted: HostedGrid, parts: Sequence[Part]) -> None:
        self._hosted, self.grid = hosted, hosted.grid
        self._routers = {part.key: hosted.tiles[part] for part in parts if part.kind == ROUTER}

    @property
    def awake_cycles(self) -> dict[str, int]:
        """Since reset, summed over the tiles of each kind."""
        return dict(zip(KINDS, self._hosted.awake_cycles, strict=True))

    def poke(self, memories: Sequence[Memory], address: int, data: bytes) -> None:
        alike = defaultdict(list)
        for part, number in map(_find, memories):
            alike[part.kind, number].append(part)
        for (_, number), parts in alike.items():
            self._hosted.poke(parts, number, address, data)

    def peek(self, memory: Memory, address: int, size: int) -> bytes:
        return self._hosted.peek(*_find(memory), address, size)

    def advance(self, cycles: int, pulses: Pulses) -> tuple[Progress, list[Traces]]:
        shown = {
            (Part(WORKER, pe), face): mask
            for pe, masks in pulses.items()
            for face, mask in zip(kinds.PULSES, masks, strict=True)
        }
        stretch, totals = self._hosted.advance(cycles, shown), self.grid.totals()
        progress = Progress(stretch.cycles, stretch.asleep, bool(totals.busy), bool(totals.halted))
        return progress, [
            Traces(cycle, workers, dram, routers)
            for cycle, (workers, routers, dram) in enumerate(stretch.traces, stretch.first)
        ]

    def ask(self, pe: PE, words: Sequence[int]) -> list[int]:
        return self._hosted.ask(Part(WORKER, pe), words)

    def link_flits(self) -> dict[tuple[Place, int, int], int]:
        registers = dict(self.grid.engine.kinds[KINDS.index(ROUTER)].map.state)
        slots = [registers[f"tile.{name}"] for name in kinds.FLITS]
        counts = self.grid.values([*self._routers.values()], slots).tolist()
        return {
            (place, noc, leg): count
            for (place, noc), own in zip(self._routers, counts, strict=True)
            for leg, count in enumerate(own)
        }


def _find(memory: Memory) -> tuple[Part, int]:
    """Its tile, and its number there."""
    if isinstance(memory.owner, tuple):
        return Part(WORKER, memory.owner), kinds.memory_number(memory.kind, memory.core)
    group, channel = divmod(memory.owner, DRAM_CHANNELS)
    return Part(DRAM, group), channel
