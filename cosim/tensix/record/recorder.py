"""Follows the traces of a run, for the waves, the trace and the report that were asked for."""

from collections import Counter

import numpy as np

from waferlab.cosim.record import recorder
from waferlab.cosim.record.timeline import Timeline
from waferlab.cosim.record.waves import Waves
from waferlab.cosim.run.messages import warn
from waferlab.cosim.run.options import RECORDINGS, RunOptions
from waferlab.cosim.run.ranges import FOREVER
from waferlab.cosim.tensix.backend import Traces
from waferlab.cosim.tensix.launched import Launched
from waferlab.cosim.tensix.record.activity import BUFFER, LANES
from waferlab.cosim.tensix.record.decoder import WorkerDecoder
from waferlab.cosim.tensix.record.page import page
from waferlab.cosim.tensix.record.profile import Profile
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import PE, select
from waferlab.firmware.tensix.floorplan import Floorplan

ALL_SIGNALS = 4  # the most workers whose RTL goes into the waves without being asked for


class _Timeline(Timeline):
    """A buffer's lane shows its fill, against the most that it could hold in any launch."""

    def __init__(self, pes: list[PE], window: range) -> None:
        super().__init__(pes, LANES, window)
        self.capacities: Counter[tuple[PE, str]] = Counter()

    def level(self, pe: PE, lane: str, text: str) -> tuple[int, int] | None:
        if not lane.startswith(BUFFER):
            return None
        pages = int(text.partition(" ")[0])
        return pages, max(pages, self.capacities[pe, lane])


class Recorder(recorder.Recorder):
    """An `Observer`. Call `launching` before each launch, and `save` after the back end."""

    def __init__(self, floorplan: Floorplan, options: RunOptions) -> None:
        given = options.recorded_pes(floorplan.width, floorplan.height)
        chosen = select(given, floorplan.width, floorplan.height)
        if not (pes := [(x, y) for y, x in np.argwhere(chosen).tolist()]):
            raise InputError("no worker is chosen to be recorded")
        waves, report, trace = map(options.recordings.get, RECORDINGS)
        window = options.window or range(FOREVER)
        super().__init__(waves, report, trace, window, warn, writes=True)
        self.sampled = chosen & bool(waves and (given is not None or len(pes) <= ALL_SIGNALS))
        self._decoder, self._chosen = WorkerDecoder(floorplan), frozenset(pes)
        self._waves = Waves(self._decoder, pes, window) if waves else None
        self._lanes = self._timeline = _Timeline(pes, window) if report or trace else None
        self._activities = {pe: self._decoder.follower(pe, window) for pe in pes}
        self._profile = Profile(floorplan, self._activities, window)

    def launching(self, launched: Launched) -> None:
        self._profile.settle(self._decoder.launched, self._end)
        self._profile.launches += 1
        self._decoder.launched = launched
        if self._waves:
            self._waves.forget_lines()
        if self._lanes:
            self._lanes.capacities |= Counter(
                {
                    (pe, f"{BUFFER}{number}"): buffer.size // format.page_bytes
                    for buffer in launched.program.buffers
                    for number, format in buffer.formats.items()
                    for pe in buffer.workers
                }
            )

    def __call__(self, traces: Traces) -> None:
        cycle, self._end = traces.cycle, traces.cycle + 1
        if cycle >= self.window.stop:
            return
        words = [each for each in traces.workers.items() if each[0] in self._chosen]
        if self._waves:
            for pe, word in words:
                self._waves.take(cycle, pe, word)
        if self._timeline:
            self._profile.take(traces)
            for pe, word in words:
                if changes := self._activities[pe].changes(cycle, word):
                    self._timeline.take(pe, changes)

    def save(self, failure: str = "") -> None:
        self.failure = failure
        super().save()

    def _page(self, timeline: Timeline) -> bytes:
        self._profile.settle(self._decoder.launched, self._end)
        return page(self._profile, timeline, self._end, self.failure)
