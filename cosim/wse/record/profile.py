"""Where every PE's cycles go, counted over arrays of trace words."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from waferlab.cosim.record.trace import Batch, Numbers
from waferlab.firmware.grid import Mask
from waferlab.firmware.image import SourceLine
from waferlab.firmware.wse.fabric import COMPASS
from waferlab.firmware.wse.instructions import extension
from waferlab.firmware.wse.program import Program
from waferlab.firmware.wse.trace import trace_layout

_IDLE = -1  # in place of an instruction


class Cost(NamedTuple):
    """Summed over the PEs. `cycles` are the task's, from an instruction to the next."""

    cycles: int
    stalled: int
    beats: int  # of the microthreads that it started


class Profile:
    """Counts are of the cycles in `window`. PEs are numbered in reading order."""

    def __init__(self, program: Program, window: range) -> None:
        self._program, self._window = program, window
        self._layout = trace_layout(arch := program.arch)
        pes = program.image_index.size
        self.busy, self.stalled = np.zeros((2, pes), np.int64)
        self.links = np.zeros((len(COMPASS), pes), np.int64)
        self.colors = np.zeros(arch.program_colors, np.int64)
        self._clocks = range(0)
        # Every image's instructions are numbered in one series.
        self._starts = np.cumsum([0, *(image.code_end // 4 for image in program.images)])
        self._first = self._starts[program.image_index.ravel()]
        self._costs = np.zeros((len(Cost._fields), self._starts[-1] + 1), np.int64)
        # As each PE's engine left them when it last worked.
        self._clock, self._live = np.zeros((2, pes), np.int64)
        self._instruction = np.full(pes, _IDLE)
        self._of_thread = np.full(pes * arch.threads, _IDLE)
        self._halted = np.zeros(pes, bool)

    @property
    def cycles(self) -> int:
        """From the program's first work to its last, so without the copies before and after."""
        return len(self._clocks)

    def take(self, batch: Batch) -> None:
        layout = self._layout
        batch = batch.only(batch.cycles < self._window.stop)
        inside, pes = batch.cycles >= self._window.start, batch.y * self._program.width + batch.x
        self._halted[pes[batch.field(layout, "fault", "valid") > 0]] = True
        active = (batch.field(layout, "working") | batch.field(layout, "busy")) > 0
        for side in COMPASS:
            valid, colors = (
                batch.field(layout, f"out_{side.name.lower()}", n) for n in ("valid", "color")
            )
            leaves = inside & (valid > 0) & (colors < len(self.colors))
            np.add.at(self.links[side], pes[leaves], 1)
            np.add.at(self.colors, colors[leaves], 1)
            active |= leaves
        active &= inside & (batch.field(layout, "hold") == 0)
        if (clocks := batch.field(layout, "clock")[active]).size:
            self._clocks = range(self._clocks.start if self._clocks else clocks[0], clocks[-1] + 1)
        working = np.flatnonzero(batch.field(layout, "working"))
        if working.size:
            working = working[np.argsort(pes[working], kind="stable")]
            self._follow(batch.only(working), pes[working], inside[working])

    def _follow(self, batch: Batch, pes: Numbers, inside: Mask) -> None:
        """The words are in order of PE, and then of time."""
        layout, arch = self._layout, self._program.arch
        end = extension(arch)["task.end"]
        retires, started, ended, beats = (
            batch.field(layout, name, "valid") > 0
            for name in ("retire", "started", "ended", "beat")
        )
        retired = self._first[pes] + batch.field(layout, "retire", "pc") // 4
        ends = batch.field(layout, "retire", "instruction") & end.mask == end.match
        after = _carried(pes, np.where(ends, _IDLE, retired), retires, self._instruction)
        change = started.astype(np.int64) - ended
        live = np.cumsum(change)
        live += self._live[pes] - (live - change)[_first_of(pes)]
        clocks = batch.field(layout, "clock")
        before = [
            _previous(pes, *each)[inside]
            for each in ((clocks, self._clock), (after, self._instruction), (live, self._live))
        ]
        np.add.at(self.busy, pes[inside], 1)
        self._charge(pes[inside], clocks[inside], *before)

        threads = np.where(
            started, *(batch.field(layout, name, "thread") for name in ("started", "beat"))
        )
        rows = np.flatnonzero((started | beats) & (threads != arch.main_thread))
        if rows.size:
            rows = rows[np.argsort(pes[rows] * arch.threads + threads[rows], kind="stable")]
            keys = pes[rows] * arch.threads + threads[rows]
            owners = _carried(keys, retired[rows], started[rows], self._of_thread)
            _previous(keys, owners, self._of_thread)
            np.add.at(self._costs[2], owners[(beats & inside)[rows]], 1)

    def _charge(
        self, pes: Numbers, now: Numbers, then: Numbers, instructions: Numbers, live: Numbers
    ) -> None:
        """The time since each last worked. What is charged to `_IDLE` goes in a spare place."""
        elapsed = now - np.maximum(then, self._clocks.start - 1)
        stalled = (elapsed - 1).clip(0) * ((instructions != _IDLE) | (live > 0))
        np.add.at(self.stalled, pes, stalled)
        np.add.at(self._costs[0], instructions, elapsed)
        np.add.at(self._costs[1], instructions, stalled)

    def finish(self) -> None:
        """Charge the PEs that are still waiting."""
        pes = np.flatnonzero(~self._halted)
        now = np.full(len(pes), self._clocks.stop)
        self._charge(pes, now, self._clock[pes], self._instruction[pes], self._live[pes])

    def lines(self) -> list[tuple[SourceLine, Cost]]:
        """The hottest first."""
        totals: dict[SourceLine, Numbers] = defaultdict(
            lambda: np.zeros(len(Cost._fields), np.int64)
        )
        numbers = np.flatnonzero(self._costs[:, :-1].any(axis=0))
        images = np.searchsorted(self._starts, numbers, "right") - 1
        for number, image in zip(numbers.tolist(), images.tolist(), strict=True):
            line = self._program.images[image].lines.get(4 * int(number - self._starts[image]))
            totals[line or SourceLine("<no source>", 0, "")] += self._costs[:, number]
        found = ((line, Cost(*total.tolist())) for line, total in totals.items())
        return sorted(found, key=lambda each: -each[1].cycles - each[1].beats)


def _first_of(keys: Numbers) -> Numbers:
    """For each of the sorted keys, the first position that has it."""
    return np.maximum.accumulate(
        np.where(np.r_[True, keys[1:] != keys[:-1]], np.arange(len(keys)), 0)
    )


def _carried(keys: Numbers, values: Numbers, is_set: Mask, earlier: Numbers) -> Numbers:
    """The value that was last set under the same key, here or else `earlier`."""
    latest = np.maximum.accumulate(np.where(is_set, np.arange(len(keys)), -1))
    return np.where(latest >= _first_of(keys), values[latest], earlier[keys])


def _previous(keys: Numbers, values: Numbers, earlier: Numbers) -> Numbers:
    """The value before each under the same key. `earlier` gives the first, and keeps the last."""
    is_last = np.r_[keys[1:] != keys[:-1], True]
    found = np.where(np.roll(is_last, 1), earlier[keys], np.roll(values, 1))
    earlier[keys[is_last]] = values[is_last]
    return found
