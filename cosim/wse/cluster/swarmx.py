"""SwarmX, the tree between MemoryX and the wafers. It is a timed model, and not RTL."""

import math
from collections import deque
from collections.abc import Sequence
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.wse.cluster.settings import FAN_OUT
from waferlab.firmware.graph.nodes import Array

Counts = NDArray[np.int64]  # of words, as [wafer, column] or for one of the two


def tree_sum(parts: Sequence[Array]) -> Array:
    """Each node adds what its children send, in their order, in f32."""
    with np.errstate(all="ignore"):
        while len(parts) > 1:
            starts = range(0, len(parts), FAN_OUT)
            parts = [reduce(np.add, parts[at : at + FAN_OUT]) for at in starts]
    return parts[0]


class Trunk:
    """One direction of the link at the tree's root, through which every word passes.

    A word that is *joint* passes once for all wafers, being broadcast or summed, and so only when
    all are ready for it. Each column has a queue of its own, so none can hold up another. Counts
    are totals since the start.
    """

    def __init__(self, wafers: int, columns: int, rate: float) -> None:
        self.queued: Counts = np.zeros((wafers, columns), np.int64)
        self.carried: Counts = self.queued.copy()
        # A part is a number of joint words, or each wafer's number of its own.
        self._parts: list[deque[int | Counts]] = [deque() for _ in range(columns)]
        self._rate, self._budget = rate, 0.0

    def queue(self, column: int, counts: Sequence[int], *, joint: bool) -> None:
        """`counts` has each wafer's words."""
        parts = self._parts[column]
        self.queued[:, column] += counts
        if not (joint or len(counts) == 1):
            parts.append(np.array(counts, np.int64))
        elif parts and isinstance(parts[-1], int):
            parts[-1] += counts[0]
        else:
            parts.append(counts[0])

    def carry(self, limits: Counts, cycles: int) -> bool:
        """Carry what so many cycles allow, up to `limits`. Says whether the rate held any back."""
        # Equal shares may overdraw by a few words. That is owed, but idle time is not saved up.
        self._budget = min(self._budget, 0) + self._rate * cycles
        ready = np.minimum(limits, self.queued) > self.carried
        columns = np.flatnonzero(ready.any(axis=0)).tolist()
        while columns and self._budget > 0:
            share = math.ceil(self._budget / len(columns))
            spent = [self._carry_column(x, limits[:, x], share) for x in columns]
            self._budget -= sum(spent)
            columns = [x for x, words in zip(columns, spent, strict=True) if words]
        return bool(columns)

    def _carry_column(self, column: int, limits: Counts, share: int) -> int:
        parts, carried, spent = self._parts[column], self.carried[:, column], 0
        while parts and spent < share:
            part, room = parts[0], limits - carried
            words: int | Counts
            if isinstance(part, int):
                words = min(part, int(room.min()), share - spent)
            else:
                words = np.minimum(np.minimum(part, room), math.ceil((share - spent) / len(room)))
            carried += words
            spent += int(np.sum(words))
            parts[0] = part - words
            if np.any(parts[0]):
                break
            parts.popleft()
        return spent
