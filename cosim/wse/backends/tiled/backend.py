"""A `Backend` on the tiled engine."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.record.trace import Batch, TraceSink
from waferlab.cosim.rtl.engine.grid import Sleep
from waferlab.cosim.rtl.engine.probe import Probe
from waferlab.cosim.run.mpi import ranks_of
from waferlab.cosim.run.options import Observer
from waferlab.cosim.wse.backend import Bytes, Edge, Status, Until, Words, check_rectangle
from waferlab.cosim.wse.backends import footprint
from waferlab.cosim.wse.backends.tiled import counts, monitor
from waferlab.cosim.wse.backends.tiled.mesh import Band, Progress
from waferlab.cosim.wse.backends.tiled.ranks import Ranks
from waferlab.cosim.wse.backends.tiled.tile import mesh_engine
from waferlab.cosim.wse.link.link import LARGE_MESH
from waferlab.cosim.wse.lockstep import Lockstep
from waferlab.cosim.wse.model.mesh import Mesh
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import Mask
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import WAVELET, Direction
from waferlab.firmware.wse.program import Program
from waferlab.hdl.lib.component import Component
from waferlab.hdl.wse.tile import Tile

# Tile-cycles before control returns to Python, which shows progress and hears Ctrl-C.
WORK = 500_000
FOLLOWED_WORK = 4_000
FEW_PES = 2  # up to which one lane is quicker than sixteen
_NO_LIMIT = 1 << 62
_SAVED = "_held", "_watchpoint_hits", "_last", "_cycle", "_time", "_busy_cycles"


@contextmanager
def open_tiled(
    arch: Arch,
    width: int,
    height: int,
    *,
    tile: Callable[..., Component] = Tile,
    threads: int | None = None,
    lanes: int | None = None,
    sleep: str = "skip",
    communicator: Any = None,
    lockstep: bool = False,
    observer: Observer | None = None,
    program: Program | None = None,
    recorder: TraceSink | None = None,
) -> Iterator["TiledBackend"]:
    """Compile the tile (cached), and hold a mesh of copies of it until the context ends.

    `tile`, `lockstep` and `observer` are as for `open_cocotb`. By default there is a thread for
    each processor, and the ranks of a machine divide them. A mesh that would not fit in memory with
    `program` loaded is refused.
    """
    traced, probed = (
        bool(lockstep or observer or recorder),
        bool(recorder and recorder.sampled.any()),
    )
    lanes = lanes or (1 if width * height <= FEW_PES else 16)
    build = partial(mesh_engine, arch, tile, lanes, trace=traced, probed=probed)
    with ExitStack() as resources:
        world = resources.enter_context(ranks_of(communicator))
        ranks = Ranks(world)
        rows = ranks.own_rows(height)
        threads = threads or max(1, len(os.sched_getaffinity(0)) // world.on_this_machine)
        # The first rank compiles, in view of the user. The others then find that in the cache.
        with ranks.together(f"open {arch} {width} {height} {traced} {lanes}"):
            engine = build() if world.first else None
        with ranks.together("measure"), world.one_voice():
            engine = engine or build()
            footprint.require_tiled(program or Program(width, height, arch), rows, engine, lockstep)
        with ranks.together("fill"):
            band = Band(engine, arch, (width, height), rows, threads, Sleep[sleep.upper()])
            resources.enter_context(closing(band))
        ranks.show_borders(band)
        checker = Lockstep(arch, width, height) if lockstep else None
        yield TiledBackend(band, ranks, checker, observer, recorder)


class TiledBackend:
    """Cycle for cycle as a `MeshBench`. Its coroutines block, and never suspend."""

    timed = True

    def __init__(
        self,
        band: Band,
        ranks: Ranks,
        lockstep: Lockstep | None,
        observer: Observer | None,
        recorder: TraceSink | None,
    ) -> None:
        self.band, self._ranks, self._arch, self._size = band, ranks, band.arch, band.size
        self._lockstep, self._observer, self._recorder = lockstep, observer, recorder
        self._followed = bool(lockstep or observer)  # word by word
        self._window = recorder.window if recorder and recorder.sampled.any() else range(0)
        if recorder and self._window:
            self._probe = Probe(band.grid.engine.kinds[0])
            signals = self._probe.signals()
            recorder.name_signals(
                each for each in signals if not each[0][1].startswith(monitor.SCOPE)
            )
        if recorder and not self._followed:
            band.trace_only(recorder.traced)
        self.evaluated = 0  # tile-cycles so far
        self._held = False
        self._watchpoint_hits = 0  # that this rank has passed on
        self._last = Progress()
        self._cycle = self._time = self._busy_cycles = 0

    @property
    def has_register_backdoor(self) -> bool:
        """Not if the trace must show all that the tiles do, or cycles be numbered as cocotb's."""
        return not (self._followed or (self._recorder and self._recorder.traced.size < LARGE_MESH))

    async def on_model(self, action: Callable[[Mesh], Any]) -> Any:
        assert self._lockstep
        return action(self._lockstep.mesh)

    async def send(self, edge: Edge, color: int, words: Words) -> None:
        (x, y), (dx, dy), (width, height) = edge[:2], edge.side.step, self._size
        if not (0 <= x < width and 0 <= y < height) or (
            0 <= x + dx < width and 0 <= y + dy < height
        ):
            raise InputError(f"PE ({x}, {y}) has no edge to the {edge.side.name.lower()}")
        if not 0 <= color < self._arch.colors:
            raise InputError(f"color must be 0 to {self._arch.colors - 1}, not {color}")
        self._last = self._last._replace(unsent=self._last.unsent + len(words))
        self._ranks.must_agree(words)
        if y in self.band.rows:
            self.band.send(edge, color, words)

    async def take(self) -> dict[tuple[Edge, int], Words]:
        found = self._ranks.gather(self.band.departures())
        color = found["wavelet"] >> WAVELET.offsets["color"] & (1 << WAVELET.widths["color"]) - 1
        keys = np.stack([found["x"], found["y"], found["side"], color])
        order = np.lexsort(keys)
        keys, payloads = keys[:, order], found["wavelet"][order].astype(np.uint32)
        starts = np.flatnonzero(np.r_[len(order) > 0, (keys[:, 1:] != keys[:, :-1]).any(axis=0)])
        groups = zip(keys[:, starts].T.tolist(), np.split(payloads, starts)[1:], strict=True)
        return {
            (Edge(x, y, Direction(side)), color): words for (x, y, side, color), words in groups
        }

    async def hold(self, held: bool) -> None:
        self._held = held

    async def idle(self, cycles: int) -> None:
        self._cycle += cycles
        if not self._held:
            self._time += cycles
            self._busy_cycles += cycles if self._last.busy else 0

    async def waiting(self, side: Direction, color: int) -> NDArray[np.int64]:
        return self._ranks.gather(self.band.waiting(side, color))

    async def set_backpressure(self, side: Direction, color: int, full: Mask) -> None:
        self.band.set_backpressure(side, color, full)

    def seek_repeat(self, cycles: int) -> None:
        if self._ranks.world.size == 1:  # a band that repeats may yet hear from another
            self.band.seek_repeat(cycles)

    def repeats(self) -> bool:
        return self.band.repeats()

    async def set_watchpoints(self, mask: Mask, addresses: NDArray[np.intp]) -> None:
        self.band.set_watchpoints(mask, addresses)

    async def watchpoint_hits(self) -> NDArray[Any]:
        own = self.band.watchpoint_hits(self._watchpoint_hits)
        self._watchpoint_hits = len(own) or self._watchpoint_hits
        return self._ranks.gather(own)

    async def positions(self) -> NDArray[Any]:
        return self._ranks.gather(self.band.positions())

    def save(self) -> object:
        if self._recorder or self._followed:
            raise InputError("a run cannot be saved while it is in lockstep, recorded or observed")
        return self.band.save(), {name: getattr(self, name) for name in _SAVED}

    def restore(self, saved: Any) -> None:
        self.band.restore(saved[0])
        vars(self).update(saved[1])

    async def run(self, cycles: int, until: Until) -> Status:
        last, received, asleep = self._cycle + cycles, 0, False
        work_done = self.evaluated + (FOLLOWED_WORK if self._followed else WORK)
        while not (asleep or self._cycle >= last or self.evaluated >= work_done):
            now = self._last
            if until.met(bool(now.busy), bool(now.halted), now.unsent, received):
                break
            wanted = _NO_LIMIT if until.received is None else until.received - received
            done = self._advance(last - self._cycle, work_done - self.evaluated, wanted)
            received, asleep = received + done.received, not done.cycles
        if asleep and self._lockstep:
            self._lockstep.all_asleep(self._cycle, hold=self._held)
        return Status(
            cycle=self._cycle,
            asleep=asleep,
            busy=bool(self._last.busy),
            fault=bool(self._last.halted),
            unsent=self._last.unsent,
            busy_cycles=self._busy_cycles,
            checked=self._lockstep.checked if self._lockstep else 0,
        )

    def _advance(self, cycles: int, work: int, wavelets: int) -> Progress:
        sampling = self._recorder if self._cycle in self._window else None
        if sampling:
            samples, cycles = self.band.sample_next(sampling.sampled), 1
        elif self._cycle < self._window.start:
            cycles = min(cycles, self._window.start - self._cycle)
        done = self._ranks.advance(self.band, self._time, self._held, cycles, work, wavelets)
        if sampling:
            sampling.sample(self._cycle, self._probe.values(self._ranks.gather(samples)))
        if self._followed or self._recorder:
            self._follow(self._ranks.gather(self.band.traces()), self._cycle + done.cycles)
        if not self._held:
            self._time += done.cycles
            self._busy_cycles += done.cycles if self._last.busy else 0
        self._cycle += done.cycles
        self.evaluated += done.evaluated
        self._last = done
        return done

    def _follow(self, rows: Words, end: int) -> None:
        offsets, xs, ys = rows[:, :3].astype(np.int64).T
        batch = Batch(self._cycle + offsets, xs, ys, rows[:, 3:])
        if self._recorder:
            self._recorder.take(batch, end)
        for cycle, together in groupby(batch.each() if self._followed else (), itemgetter(0)):
            traces = {(x, y): word for _, x, y, word in together}
            if self._observer:
                for (x, y), word in traces.items():
                    self._observer(cycle, x, y, word)
            if self._lockstep:
                self._lockstep.step(cycle, traces)

    async def poke(self, x: int, y: int, address: int, data: Bytes) -> None:
        rows = self._own_rows(x, y, address, data.shape)
        self._ranks.must_agree(data)
        with self._ranks.together(f"poke {x} {y} {address} {data.shape}"):
            if rows and data.size:
                own = data[rows.start - y : rows.stop - y]
                same = not any(own.strides[axis] for axis in (0, 1) if own.shape[axis] > 1)
                tiles = self.band.rectangle(x, rows.start, own.shape)
                self.band.grid.poke(tiles, address, own[0, 0] if same else own)
        if self._lockstep:
            self._lockstep.poke(x, y, address, data)

    async def peek(self, x: int, y: int, address: int, shape: tuple[int, int, int]) -> Bytes:
        rows = self._own_rows(x, y, address, shape)
        tiles = self.band.rectangle(x, rows.start, (len(rows), shape[1]))
        own = self.band.grid.peek(tiles, address, shape[2])
        data = self._ranks.gather(own.reshape(len(rows), *shape[1:]))
        if self._lockstep:
            self._lockstep.check_memory(self._cycle, x, y, address, data)
        return data

    async def boot(self, kinds: NDArray[np.intp], commands: list[Words]) -> None:
        own = kinds[self.band.rows.start : self.band.rows.stop].ravel()
        self._ranks.must_agree(kinds)
        for each in commands:
            self._ranks.must_agree(each)
        order = np.argsort(own, kind="stable")
        present, starts = np.unique(own[order], return_index=True)
        with self._ranks.together("boot"):
            for kind, alike in zip(present, np.split(order, starts)[1:], strict=True):
                self.band.boot(self._time, alike, commands[kind])
        self._ranks.show_borders(self.band)

    async def ask(self, mask: Mask, commands: Words, count: int) -> NDArray[np.uint16]:
        with self._ranks.together("ask"):
            own = counts.ask(self.band, self._time, self.band.tiles(mask), commands, count)
        self._ranks.show_borders(self.band)
        return self._ranks.gather(own)

    def _own_rows(self, x: int, y: int, address: int, shape: tuple[int, ...]) -> range:
        check_rectangle(self._arch, self._size, x, y, address, shape)
        return range(max(y, self.band.rows.start), min(y + shape[0], self.band.rows.stop))
