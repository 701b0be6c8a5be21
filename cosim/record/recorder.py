"""Saves a run's waves, trace and report. A machine's subclass fills them in."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from pathlib import Path

from waferlab.cosim.record.timeline import Timeline
from waferlab.cosim.record.trace import Bytes, Placed
from waferlab.cosim.record.waves import Waves
from waferlab.firmware.outputs import save_output


class Recorder(ABC):
    """The tiled engine hands it the RTL's signals, and cocotb's simulator writes them to `dump`."""

    def __init__(
        self,
        waves: Path | None,
        report: Path | None,
        trace: Path | None,
        window: range,
        warn: Callable[[str], None],
        *,
        writes: bool,  # of several ranks, only one does
    ) -> None:
        self._warn, self._writes = warn, writes
        self._paths = [each and each.absolute() for each in (waves, report, trace)]
        self._folder = tempfile.TemporaryDirectory(prefix="waferlab-")
        self.window, self.dump = window, Path(self._folder.name, "dump.vcd") if waves else None
        self.failure = ""
        self._waves: Waves | None = None
        self._timeline: Timeline | None = None
        self._end = 0  # the cycle after the last

    def name_signals(self, signals: Iterable[Placed]) -> None:
        assert self._waves
        self._waves.name_signals(signals)

    def sample(self, cycle: int, states: Bytes) -> None:
        if self._waves and self._writes:
            self._waves.sample(cycle, states)

    def save(self) -> None:
        """If the mesh never ran, older files stay as they are."""
        with self._folder:
            if not self._end:
                return
            if self._end <= self.window.start:
                self._warn(f"the run ended at cycle {self._end - 1:,}, before the cycles asked for")
            waves, report, trace = self._paths
            if waves and self._waves:
                if self.dump and self.dump.exists():
                    self._waves.add_dump(self.dump)
                self._waves.save(waves, self._end)
            if trace and self._timeline:
                save_output(trace, self._timeline.for_perfetto(self._end))
                if full_at := self._timeline.full_at:
                    self._warn(f"{trace} is full at cycle {full_at:,}: choose fewer PEs or cycles")
            if report and self._timeline:
                save_output(report, self._page(self._timeline))

    @abstractmethod
    def _page(self, timeline: Timeline) -> bytes: ...
