"""A `Backend` on the tiled engine."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.record.trace import Batch, TraceSink
from waferlab.cosim.run.mpi import world
from waferlab.cosim.run.options import Observer
from waferlab.cosim.wse.backend import Bytes, Edge, Status, Until, Words, check_rectangle
from waferlab.cosim.wse.backends import footprint
from waferlab.cosim.wse.backends.tiled import counts, ranks
from waferlab.cosim.wse.backends.tiled.library import Grid, Library, Progress, Sleep
from waferlab.cosim.wse.link.link import LARGE_MESH
from waferlab.cosim.wse.lockstep import Lockstep
from waferlab.cosim.wse.model.mesh import Mesh
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import Mask
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import WAVELET, Direction
from waferlab.firmware.wse.program import Program
from waferlab.firmware.wse.trace import trace_layout
from waferlab.hdl.lib.component import Component
from waferlab.hdl.wse.tile import Tile

# Tile-cycles before control returns to Python, which shows progress and hears Ctrl-C.
WORK = 200_000
FOLLOWED_WORK = 4_000
_NO_LIMIT = 1 << 62


@contextmanager
def open_tiled(
    arch: Arch,
    width: int,
    height: int,
    *,
    tile: Callable[..., Component] = Tile,
    threads: int | None = None,
    sleep: str = "skip",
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
    rows, traced = ranks.own_rows(height), bool(lockstep or observer or recorder)
    threads = threads or max(1, len(os.sched_getaffinity(0)) // world.on_this_machine)
    # The first rank compiles, in view of the user. The others then find that in the cache.
    with ranks.together(f"open {arch} {width} {height} {traced}"):
        library = Library(arch, tile, trace=traced) if world.first else None
    with ranks.together("measure"), world.one_voice():
        library = library or Library(arch, tile, trace=traced)
        footprint.require_tiled(program or Program(width, height, arch), rows, library, lockstep)
    with ExitStack() as resources:
        with ranks.together("fill"):
            grid = Grid(library, width, height, rows, threads, Sleep[sleep.upper()])
            resources.enter_context(closing(grid))
        ranks.show_borders(grid)
        checker = Lockstep(arch, width, height) if lockstep else None
        yield TiledBackend(library, grid, (width, height), checker, observer, recorder)


class TiledBackend:
    """Cycle for cycle as a `MeshBench`. Its coroutines block, and never suspend."""

    timed = True

    def __init__(
        self,
        library: Library,
        grid: Grid,
        size: tuple[int, int],
        lockstep: Lockstep | None,
        observer: Observer | None,
        recorder: TraceSink | None,
    ) -> None:
        self.library, self.grid, self._size = library, grid, size
        self._lockstep, self._observer, self._recorder = lockstep, observer, recorder
        self._followed = bool(lockstep or observer)  # word by word
        self._window = recorder.window if recorder and recorder.sampled.any() else range(0)
        if recorder and self._window:
            self._sampled = self._own_pes(recorder.sampled)
            recorder.name_registers(library.registers())
        if recorder and not self._followed:
            grid.trace_only(recorder.traced)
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
        if not 0 <= color < self.library.arch.colors:
            raise InputError(f"color must be 0 to {self.library.arch.colors - 1}, not {color}")
        self._last = self._last._replace(unsent=self._last.unsent + len(words))
        ranks.must_agree(words)
        if y in self.grid.rows:
            self.grid.send(edge, color, words)

    async def take(self) -> dict[tuple[Edge, int], Words]:
        found = world.gather(self.grid.departures())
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

    async def waiting(self, color: int) -> NDArray[np.int64]:
        return world.gather(self.grid.waiting(color))

    async def set_backpressure(self, rows: Mask) -> None:
        self.grid.set_backpressure(rows)

    def seek_repeat(self, cycles: int) -> None:
        if world.size == 1:  # a band that repeats may yet hear from another
            self.grid.seek_repeat(cycles)

    def repeats(self) -> bool:
        return self.grid.repeats()

    async def set_watchpoints(self, mask: Mask, addresses: NDArray[np.intp]) -> None:
        self.grid.set_watchpoints(self._own_pes(mask), addresses)

    async def watchpoint_hits(self) -> NDArray[Any]:
        own = self.grid.watchpoint_hits(self._watchpoint_hits)
        self._watchpoint_hits = len(own) or self._watchpoint_hits
        return world.gather(own)

    async def positions(self) -> NDArray[Any]:
        return world.gather(self.grid.positions())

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
        if self._recorder and self._cycle in self._window:
            self._recorder.sample(self._cycle, world.gather(self.grid.states(self._sampled)))
            cycles = 1
        elif self._cycle < self._window.start:
            cycles = min(cycles, self._window.start - self._cycle)
        done = ranks.advance(self.grid, self._time, self._held, cycles, work, wavelets)
        if self._followed or self._recorder:
            self._follow(world.gather(self.grid.traces()), self._cycle + done.cycles)
        if not self._held:
            self._time += done.cycles
            self._busy_cycles += done.cycles if self._last.busy else 0
        self._cycle += done.cycles
        self.evaluated += done.evaluated
        self._last = done
        return done

    def _follow(self, records: Words, end: int) -> None:
        rows = records.reshape(-1, 3 + -(-trace_layout(self.library.arch).width // 32))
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
        ranks.must_agree(data)
        with ranks.together(f"poke {x} {y} {address} {data.shape}"):
            if rows and data.size:
                self.grid.poke(x, rows.start, address, data[rows.start - y : rows.stop - y])
        if self._lockstep:
            self._lockstep.poke(x, y, address, data)

    async def peek(self, x: int, y: int, address: int, shape: tuple[int, int, int]) -> Bytes:
        rows = self._own_rows(x, y, address, shape)
        own = self.grid.peek(x, rows.start, address, (len(rows), *shape[1:]))
        data = world.gather(own)
        if self._lockstep:
            self._lockstep.check_memory(self._cycle, x, y, address, data)
        return data

    async def boot(self, kinds: NDArray[np.intp], commands: list[Words]) -> None:
        pes = self._own_pes(np.ones(kinds.shape, bool))
        own = kinds[pes[:, 1], pes[:, 0]]
        ranks.must_agree(kinds)
        for each in commands:
            ranks.must_agree(each)
        order = np.argsort(own, kind="stable")
        present, starts = np.unique(own[order], return_index=True)
        with ranks.together("boot"):
            for kind, alike in zip(present, np.split(pes[order], starts)[1:], strict=True):
                self.grid.boot(self._time, alike, commands[kind])
        ranks.show_borders(self.grid)

    async def ask(self, mask: Mask, commands: Words, count: int) -> NDArray[np.uint16]:
        with ranks.together("ask"):
            own = counts.ask(
                self.library, self.grid, self._time, self._own_pes(mask), commands, count
            )
        ranks.show_borders(self.grid)
        return world.gather(own)

    def _own_pes(self, mask: Mask) -> NDArray[Any]:
        """The (x, y) of this rank's PEs in `mask`, in reading order."""
        rows = self.grid.rows
        ys, xs = np.nonzero(mask[rows.start : rows.stop])
        return np.column_stack([xs, ys + rows.start])

    def _own_rows(self, x: int, y: int, address: int, shape: tuple[int, ...]) -> range:
        check_rectangle(self.library.arch, self._size, x, y, address, shape)
        return range(max(y, self.grid.rows.start), min(y + shape[0], self.grid.rows.stop))
