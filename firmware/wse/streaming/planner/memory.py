"""Giving each buffer an address for as long as it lives."""

from collections.abc import Sequence

import numpy as np

from waferlab.firmware.grid import Indices
from waferlab.firmware.problems.shapes import round_up
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Buffer, Step

_ALIGNMENT = 32


class Lifetimes:
    """Each buffer lives from the step that writes it to the last that reads it."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps = tuple(steps)
        first = {each: at for at, step in enumerate(steps) for each in step.writes}
        last = first | {each: at for at, step in enumerate(steps) for each in step.reads}
        self.buffers = list(first)
        self._first = np.array(list(first.values()), np.intp)
        self._last = np.array(list(last.values()), np.intp)
        kinds = {(each.layout, each.element_bytes): None for each in first}
        self._kinds = {kind: number for number, kind in enumerate(kinds)}
        self._kind = np.array([self._kinds[b.layout, b.element_bytes] for b in first], np.intp)

    def sizes(self, target: Target) -> Indices:
        """The bytes of each buffer in one PE."""
        blocks = ((target.block(layout), size) for layout, size in self._kinds)
        sizes = [round_up(lines * pitch * size, _ALIGNMENT) for (lines, pitch), size in blocks]
        return np.array(sizes, np.intp)[self._kind]

    def demand(self, target: Target) -> Indices:
        """The bytes that are live in each step."""
        sizes, changes = self.sizes(target), np.zeros(len(self.steps) + 1, np.intp)
        np.add.at(changes, self._first, sizes)
        np.add.at(changes, self._last + 1, -sizes)
        return changes.cumsum()

    def peak(self, target: Target) -> int:
        return int(self.demand(target).max())

    def live(self, target: Target, at: int) -> list[tuple[Buffer, int]]:
        """The buffers that live in that step, with their bytes."""
        sizes, which = self.sizes(target), (self._first <= at) & (at <= self._last)
        return [(self.buffers[each], int(sizes[each])) for each in np.flatnonzero(which)]

    def pack(self, target: Target, room: int) -> tuple[Indices, int]:
        """Each buffer's offset, and the bytes in all. It tries harder if there is no room."""
        sizes, spans = self.sizes(target), self._last - self._first
        packings = []
        for keys in ((-sizes, -spans), (-spans, -sizes), (-spans, -sizes * (spans + 1))):
            offsets = self._first_fit(sizes, np.lexsort(keys))
            packings.append((offsets, int((offsets + sizes).max(initial=0))))
            if packings[-1][1] <= room or self.peak(target) > room:
                break
        return min(packings, key=lambda each: each[1])

    def _first_fit(self, sizes: Indices, order: Indices) -> Indices:
        first, last, size = self._first[order], self._last[order], sizes[order]
        starts = np.zeros_like(size)
        for each in range(len(order)):
            others = np.flatnonzero((first[:each] <= last[each]) & (first[each] <= last[:each]))
            others = others[starts[others].argsort()]
            free = np.maximum.accumulate(np.append(0, starts[others] + size[others]))
            starts[each] = free[np.append(starts[others] - free[:-1] >= size[each], True).argmax()]
        return starts[order.argsort()]
