"""Hands a back end's trace to each recorder that was asked for, and saves their files."""

from functools import partial
from pathlib import Path

import numpy as np

from waferlab.cosim.record import recorder
from waferlab.cosim.record.timeline import Timeline
from waferlab.cosim.record.trace import Batch
from waferlab.cosim.record.waves import Waves
from waferlab.cosim.run.messages import warn
from waferlab.cosim.run.mpi import speaks_for
from waferlab.cosim.wse.record.decoder import TileDecoder
from waferlab.cosim.wse.record.page import page
from waferlab.cosim.wse.record.profile import Profile
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import Mask
from waferlab.firmware.wse.program import NO_IMAGE, Program
from waferlab.firmware.wse.trace import trace_layout

MOST_CHOSEN = 256  # PEs in waves, or on a timeline
MOST_PROFILED = 512 * 512
_ALL_ON_A_TIMELINE, _IMAGES_ON_A_TIMELINE = 64, 16
_BATCH = 4096


class Recorder(recorder.Recorder):
    """A `TraceSink`. Under cocotb it is an `observe`r, and the simulator writes to `dump`."""

    def __init__(
        self,
        program: Program,
        *,
        waves: Path | None,
        report: Path | None,
        trace: Path | None,
        pes: Mask | None,
        window: range,
        communicator: object = None,
    ) -> None:
        self._program = program
        self._chosen = _chosen(program, pes, for_waves=bool(waves))
        if report and self._chosen.size > MOST_PROFILED:
            raise InputError(
                f"a report shows at most {MOST_PROFILED:,} PEs, not {self._chosen.size:,}"
            )
        chosen = [(x, y) for y, x in np.argwhere(self._chosen).tolist()]
        self.traced, self.sampled = self._chosen | bool(report), self._chosen & bool(waves)
        tell = partial(warn, communicator=communicator)
        super().__init__(waves, report, trace, window, tell, writes=speaks_for(communicator))
        decoder = TileDecoder(program)
        self._waves = Waves(decoder, chosen, window) if waves else None
        self._profile = Profile(program, window) if report else None
        task, *threads, main = decoder.lanes
        self._timeline = (
            Timeline(chosen, (task, main, *threads), window) if report or trace else None
        )
        self._activities = {pe: decoder.activity(pe) for pe in chosen}
        self._observed: list[tuple[int, int, int, int]] = []

    def take(self, batch: Batch, end: int) -> None:
        if not self._writes:
            return
        self._end = end
        if self._profile:
            self._profile.take(batch)
        wanted = self._chosen[batch.y, batch.x] & (batch.cycles < self.window.stop)
        for cycle, x, y, word in batch.only(wanted).each():
            if self._waves:
                self._waves.take(cycle, (x, y), word)
            if self._timeline:
                self._timeline.take((x, y), self._activities[x, y](cycle, word))

    def observe(self, cycle: int, x: int, y: int, word: int) -> None:
        self._observed.append((cycle, x, y, word))
        if len(self._observed) == _BATCH:
            self._take_observed()

    def _take_observed(self) -> None:
        observed, self._observed = self._observed, []
        if observed:
            size = 4 * -(-trace_layout(self._program.arch).width // 32)
            data = b"".join(word.to_bytes(size, "little") for *_, word in observed)
            cycles, x, y = np.array([each[:3] for each in observed]).T
            words = np.frombuffer(data, "<u4").reshape(len(observed), -1)
            self.take(Batch(cycles, x, y, words), observed[-1][0] + 1)

    def save(self) -> None:
        self._take_observed()
        super().save()

    def _page(self, timeline: Timeline) -> bytes:
        assert self._profile
        self._profile.finish()
        return page(self._program, self._profile, timeline, self._end, self.failure)


def _chosen(program: Program, pes: Mask | None, *, for_waves: bool) -> Mask:
    if pes is None and not for_waves and program.image_index.size > _ALL_ON_A_TIMELINE:
        pes = ~program.select(None)
        images, firsts = np.unique(program.image_index, return_index=True)
        pes.flat[firsts[images != NO_IMAGE][:_IMAGES_ON_A_TIMELINE]] = True
        pes[np.ix_(*((0, each // 2, -1) for each in pes.shape))] = True
    pes = program.select(pes)
    if not 0 < (count := int(pes.sum())) <= MOST_CHOSEN:
        raise InputError(
            f"waves and timelines are of 1 to {MOST_CHOSEN} PEs, not {count:,}: "
            "choose some with --pe X,Y, WAFERLAB_PE or pes="
        )
    return pes
