"""What each lane of the chosen PEs did, and when."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from waferlab.cosim.record.trace import Change
from waferlab.firmware.grid import PE

MOST_SPANS = 500_000


class Span(NamedTuple):
    start: int
    end: int  # the first cycle after it
    text: str


class Timeline:
    """`full_at` is the cycle from which spans were dropped, if there were too many."""

    def __init__(
        self, pes: list[PE], lanes: Sequence[str], window: range, most: int | None = None
    ) -> None:
        self._window, self.most = window, most or MOST_SPANS
        self._spans: dict[tuple[PE, str], list[Span]] = {
            (pe, lane): [] for pe in pes for lane in lanes
        }
        self._open: dict[tuple[PE, str], tuple[int, str]] = {}
        self._count = 0
        self.full_at: int | None = None

    def take(self, pe: PE, changes: Iterable[Change]) -> None:
        for at, lane, text in changes:
            if self.full_at is not None:
                return
            if (pe, lane) in self._open:
                self._close((pe, lane), at)
            if text:
                self._open[pe, lane] = at, text
            if self._count and self._count + len(self._open) >= self.most:
                self._close_all(at)
                self.full_at = at

    def title(self, pe: PE) -> str:
        return f"PE {pe}"

    def label(self, pe: PE, lane: str) -> str:
        return f"{pe} {lane.replace('_', ' ')}"

    def level(self, pe: PE, lane: str, text: str) -> tuple[int, int] | None:
        """For a lane that shows how full something is: what it holds, and what it can."""
        return None

    def lanes(self, end: int) -> Iterator[tuple[PE, str, list[Span]]]:
        """Those that show anything. What had not finished lasts until `end`."""
        self._close_all(end)
        return ((pe, lane, spans) for (pe, lane), spans in self._spans.items() if spans)

    def _close_all(self, cycle: int) -> None:
        for lane in list(self._open):
            self._close(lane, cycle)

    def _close(self, lane: tuple[PE, str], cycle: int) -> None:
        start, text = self._open.pop(lane)
        span = Span(max(start, self._window.start), min(cycle, self._window.stop), text)
        if span.start < span.end and self._count < self.most:
            self._spans[lane].append(span)
            self._count += 1

    def for_perfetto(self, end: int) -> bytes:
        """Chrome's trace format, in which a cycle is shown as a microsecond."""
        events: list[dict[str, Any]] = []
        processes: dict[PE, int] = {}
        for thread, (pe, lane, spans) in enumerate(self.lanes(end), 1):
            ids = {"pid": processes.setdefault(pe, thread), "tid": thread}
            starts = {span.start for span in spans}
            for name, label in (("process_name", self.title(pe)), ("thread_name", lane)):
                events.append({"ph": "M", "name": name, "args": {"name": label}} | ids)
            for start, stop, text in spans:
                if level := self.level(pe, lane, text):
                    events += [
                        {"ph": "C", "name": lane, "ts": at, "args": {"fill": fill}} | ids
                        for at, fill in [(start, level[0])] + [(stop, 0)] * (stop not in starts)
                    ]
                else:
                    events.append({"ph": "X", "name": text, "ts": start, "dur": stop - start} | ids)
        return json.dumps({"traceEvents": events}).encode()
