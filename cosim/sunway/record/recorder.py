"""Follows the traces of a chip, for the waves, the trace and the report that were asked for."""

from collections.abc import Mapping

import numpy as np

from waferlab.cosim.record import recorder
from waferlab.cosim.record.timeline import MOST_SPANS, Timeline
from waferlab.cosim.record.trace import Batch, Bytes, Change
from waferlab.cosim.record.waves import Waves
from waferlab.cosim.run.messages import warn
from waferlab.cosim.run.options import RECORDINGS, RunOptions
from waferlab.cosim.run.ranges import FOREVER
from waferlab.cosim.sunway.backend import Traces
from waferlab.cosim.sunway.launched import Launched
from waferlab.cosim.sunway.record.code import Code, name_of
from waferlab.cosim.sunway.record.decoder import CoreDecoder
from waferlab.cosim.sunway.record.network import name
from waferlab.cosim.sunway.record.page import page
from waferlab.cosim.sunway.record.profile import DOING, LANES, Profile
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import PE
from waferlab.firmware.image import SourceLine
from waferlab.firmware.sunway.floorplan import MPE, Core, Floorplan
from waferlab.firmware.sunway.memory_map import CODE_BASE
from waferlab.firmware.sunway.trace import CORE, CPE
from waferlab.hdl.sunway.parts import parts

ALL_SIGNALS = 4  # the most CPEs whose RTL goes into the waves without being asked for
PAGE_SPANS = 100_000  # unless a trace is wanted too
_ROWS = 1 << 14  # that are decoded at once
_WORDS = -(-CPE.width // 32)


class _Timeline(Timeline):
    floorplan: Floorplan

    def title(self, pe: PE) -> str:
        plan = self.floorplan
        return name(pe, plan.width, plan.height, with_group=plan.groups > 1)

    def label(self, pe: PE, lane: str) -> str:
        return self.title(pe) + " DMA" * (lane != DOING)


class Recorder(recorder.Recorder):
    """An `Observer`, which the engine gives whole batches. Call `save` after the back end."""

    def __init__(self, floorplan: Floorplan, options: RunOptions, ranks: int | None = None) -> None:
        width, height = floorplan.width, floorplan.groups * floorplan.height
        self._tiles = {part.key: tile for tile, part in enumerate(parts(floorplan))}
        self._pes = [_place(floorplan, key) for key in self._tiles if isinstance(key, Core)]
        given = options.recorded_pes(width + 1, height)
        chosen = np.array([given is None or given[y, x] for x, y in self._pes], bool)
        if not chosen.any():
            raise InputError("no core is chosen to be recorded")
        waves, report, trace = map(options.recordings.get, RECORDINGS)
        window = options.window or range(FOREVER)
        super().__init__(waves, report, trace, window, warn, writes=True)
        self._code, self._ranks = Code(floorplan.arch), ranks or floorplan.groups
        self._profile = Profile(floorplan, self._code, chosen, window)
        self._decoder = CoreDecoder(floorplan, self._code)

        pes = [pe for pe, is_chosen in zip(self._pes, chosen, strict=True) if is_chosen]
        cpes = [pe for pe in pes if pe[0] < width]
        sampled = cpes * bool(waves and (given is not None or len(cpes) <= ALL_SIGNALS))
        self.sampled = np.zeros((height, width), bool)
        for x, y in sampled:
            self.sampled[y, x] = True
        pes.sort(key=lambda pe: (pe[1] // floorplan.height, pe[0] < width))  # each MPE first
        self._waves = Waves(self._decoder, pes, window, sampled) if waves else None
        if report or trace:
            self._timeline = _Timeline(pes, LANES, window, MOST_SPANS if trace else PAGE_SPANS)
            self._timeline.floorplan = floorplan
        self._batches: list[Batch] = []
        self._rows: list[tuple[int, int, int]] = []
        self._waiting = self.origin = 0

    def launching(self, launched: Launched) -> None:
        functions = launched.executable.functions

        def line(pc: int) -> SourceLine | None:
            if (found := launched.line(pc)) or not (function := launched.function(pc)):
                return found
            is_end = name_of(int(self._code.words[(pc - CODE_BASE) // 4])) == "stop"
            text = "the end of the spawned function"
            return SourceLine("<library>", 0, text if is_end else functions[function])

        self._code.load({each.address: each.data for each in launched.executable.segments}, line)

    def launching_bare(self, code: Mapping[int, bytes], cycle: int) -> None:
        """For a program with no lines, which starts in that cycle. That is recorded as cycle 0."""
        self._code.load(code)
        self.window, self.origin = range(self.window.start + cycle, self.window.stop + cycle), cycle

    def __call__(self, traces: Traces) -> None:
        for words in (traces.cores, traces.controllers):
            self._rows += ((traces.cycle, self._tiles[key], word) for key, word in words.items())
        if len(self._rows) >= _ROWS:
            self._pack()

    def take(self, batch: Batch) -> None:
        """`x` numbers the chip's parts. The batch has whole cycles, and is only lent."""
        if not len(batch.cycles):
            return
        cycles = batch.cycles - self.origin
        self._end, stop = int(cycles.max()) + 1, self._profile.window.stop
        rows = np.flatnonzero(cycles < stop)
        self._batches.append(batch._replace(cycles=cycles).only(rows))
        self._waiting += len(rows)
        if self._waiting >= _ROWS:
            self._decode()

    def sample(self, cycle: int, states: Bytes) -> None:
        super().sample(cycle - self.origin, states)

    def save(self, failure: str = "") -> None:
        self._pack()
        self._decode()
        self.failure, self.window = failure, self._profile.window
        super().save()

    def _pack(self) -> None:
        if self._rows:
            (cycles, tiles, words), self._rows = zip(*self._rows, strict=True), []
            data = b"".join(word.to_bytes(4 * _WORDS, "little") for word in words)
            x, packed = np.array(tiles), np.frombuffer(data, np.uint32).reshape(-1, _WORDS)
            self.take(Batch(np.array(cycles), x, 0 * x, packed))

    def _decode(self) -> None:
        batches, waiting, self._batches, self._waiting = self._batches, self._waiting, [], 0
        if not waiting:
            return
        batch = (
            Batch(*map(np.concatenate, zip(*batches, strict=True))) if batches[1:] else batches[0]
        )
        batch = batch.only(np.argsort(batch.x.astype(np.int16), kind="stable"))
        timeline = self._timeline if self._timeline and not self._timeline.full_at else None
        changes = self._profile.take(batch, with_lanes=bool(timeline or self._waves))
        changes.sort(key=lambda each: each[1][0])  # so that a full timeline ends at one cycle
        if timeline:
            for tile, change in changes:
                timeline.take(self._pes[tile], [change])
        if self._waves:
            self._add_waves(self._waves, batch, changes)

    def _add_waves(self, waves: Waves, batch: Batch, changes: list[tuple[int, Change]]) -> None:
        waves.awake_in(np.unique(batch.cycles))
        start, chosen = self._profile.window.start, self._profile.chosen
        for tile, change in changes:
            self._decoder.changes[self._pes[tile], change[0]].append(change)
            if change[0] < start:  # only its lanes matter
                waves.take(change[0], self._pes[tile], 0)
        is_shown = np.isin(batch.x, np.flatnonzero(chosen)) & (batch.cycles >= start)
        for cycle, tile, _, word in batch.only(is_shown).each():
            width = CPE.width if tile < self._profile.cpes else CORE.width
            waves.take(cycle, self._pes[tile], word & (1 << width) - 1)

    def _page(self, timeline: Timeline) -> bytes:
        self._profile.finish(self._end)
        titles = [*map(timeline.title, self._pes)]
        return page(self._profile, timeline, titles, self._end, self.failure, self._ranks)


def _place(floorplan: Floorplan, core: Core) -> PE:
    x, y = (floorplan.width, 0) if core.number == MPE else floorplan.place(core.number)
    return x, core.group * floorplan.height + y
