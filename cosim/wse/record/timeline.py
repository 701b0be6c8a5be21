"""When the chosen PEs' tasks and threads ran."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from waferlab.cosim.wse.record.activity import Activity, lanes
from waferlab.firmware.grid import PE
from waferlab.firmware.wse.naming import ProgramNames
from waferlab.firmware.wse.program import Program

MOST_SPANS = 500_000


class Span(NamedTuple):
    start: int
    end: int  # the first cycle after it
    text: str


class Timeline:
    """`full_at` is the cycle from which spans were dropped, if there were too many."""

    def __init__(self, program: Program, pes: list[PE], window: range) -> None:
        names, self._window = ProgramNames(program), window
        self._activities = {pe: Activity(program.arch, names[pe]) for pe in pes}
        *threads, main = lanes(program.arch)
        order = threads[0], main, *threads[1:]
        self._spans: dict[tuple[PE, str], list[Span]] = {
            (pe, lane): [] for pe in pes for lane in order
        }
        self._open: dict[tuple[PE, str], tuple[int, str]] = {}
        self._count = self._end = 0
        self.full_at: int | None = None

    def take(self, cycle: int, pe: PE, word: int) -> None:
        self._end = cycle + 1
        for at, lane, text in self._activities[pe].changes(cycle, word):
            if text:
                self._open[pe, lane] = at, text
            else:
                self._close((pe, lane), at)

    def lanes(self, end: int) -> Iterator[tuple[PE, str, list[Span]]]:
        """Those that show anything. What had not finished lasts until `end`."""
        for lane in list(self._open):
            self._close(lane, max(end, self._end))
        return ((pe, lane, spans) for (pe, lane), spans in self._spans.items() if spans)

    def _close(self, lane: tuple[PE, str], cycle: int) -> None:
        start, text = self._open.pop(lane)
        span = Span(max(start, self._window.start), min(cycle, self._window.stop), text)
        if span.start < span.end and self.full_at is None:
            self._spans[lane].append(span)
            self._count += 1
            self.full_at = cycle if self._count == MOST_SPANS else None

    def for_perfetto(self, end: int) -> bytes:
        """Chrome's trace format, in which a cycle is shown as a microsecond."""
        events: list[dict[str, Any]] = []
        processes: dict[PE, int] = {}
        for thread, (pe, lane, spans) in enumerate(self.lanes(end), 1):
            ids = {"pid": processes.setdefault(pe, thread), "tid": thread}
            for name, label in (("process_name", f"PE {pe}"), ("thread_name", lane)):
                events.append({"ph": "M", "name": name, "args": {"name": label}} | ids)
            events += [
                {"ph": "X", "name": text, "ts": start, "dur": stop - start} | ids
                for start, stop, text in spans
            ]
        return json.dumps({"traceEvents": events}).encode()
