"""An estimate of when each PE ends its part of a move, without writing the commands."""

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware.grid import Indices
from waferlab.firmware.wse.streaming.commands import Walk, dimensions, words_of
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.steps.beats import beats
from waferlab.firmware.wse.streaming.steps.moving.pairing import Pairs
from waferlab.firmware.wse.streaming.steps.moving.routing import Copy, Transfer
from waferlab.firmware.wse.streaming.steps.tally import HOP, SLACK, TEE_HOP, TEE_PACE

# The cycles and the words of the commands in kernels/transfer.s.
_LINK, _OPERATION, _TEE = np.array([8, 2]), np.array([9, 1]), np.array([26, 3])
_WALKS = np.array([[10, 2], [18, 4], [29, 7], [29, 7]])  # by their dimensions
_RELAY = 2 * _LINK + _OPERATION
_ROWS_CYCLES, _ROWS_WORDS = 22, 2


class Timeline:
    def __init__(self, target: Target, pairs: Pairs, element_bytes: int) -> None:
        self.arch, self.width, self.size = target.arch, target.width, element_bytes
        self._banded = pairs.band > 1
        self._spent = np.zeros((pairs.band * target.width, 3))  # cycles, words, uses of `rows`
        self._relaying = np.zeros(pairs.band * target.width, np.intp)  # the step to the next PE

    def transfer(self, transfer: Transfer) -> None:
        path, words = transfer.path(self.width), words_of(transfer.sent.size, self.size)
        steps = np.diff(path, append=path[-1])
        steps[0] = 0
        tees = np.isin(path, [each.pe for each in transfer.copies]) & (steps != 0)
        steps[tees] = 0
        setup = np.outer(self._relaying[path] != steps, _RELAY)
        setup[tees] = _TEE
        setup[0] = _walk(transfer.sent) + _LINK + _OPERATION
        setup[-1] = _walk(transfer.received) + _LINK + _OPERATION
        self._relaying[path] = steps
        self._spent[path, :2] += setup
        self._spent[path, 2] += setup[:, 0] > 0
        # A PE starts when the first wavelet comes, and ends when the last has room further on.
        delay, slack = np.cumsum(np.where(tees, TEE_HOP, HOP)), SLACK * np.arange(len(path))
        starts = np.maximum.accumulate(self._spent[path, 0] - delay) + delay
        scattered = any(dimensions(each)[0][1] != 1 for each in (transfer.sent, transfer.received))
        pace = TEE_PACE if tees.any() else 4 // self.size if scattered else 1
        held_up = np.maximum.accumulate((starts - pace * slack)[::-1])[::-1] + pace * slack
        self._spent[path, 0] = np.where(words > SLACK, held_up, starts) + pace * words
        for copy in transfer.copies:
            self.copy(copy)

    def copy(self, copy: Copy) -> None:
        cycles, words = _walk(copy.dest) + _walk(copy.source) + _OPERATION
        cycles += beats(self.arch, f"mov{8 * self.size}", copy.dest, copy.source)
        self._spent[copy.pe] += cycles, words, 1
        self._relaying[copy.pe] = 0

    def terms(self) -> dict[str, float]:
        choices = self._by_column(2).max() * self._banded
        return {
            "move_cycles": float(self._spent[:, 0].max()),
            "move_choices": _ROWS_CYCLES * float(choices),
        }

    def words(self) -> float:
        return float(
            (self._by_column(1) + _ROWS_WORDS * self._banded * self._by_column(2) + 2).sum()
        )

    def _by_column(self, count: int) -> NDArray[np.float64]:
        totals: NDArray[np.float64] = self._spent[:, count].reshape(-1, self.width).sum(0)
        return totals


def _walk(walk: Walk) -> Indices:
    costs: Indices = _WALKS[len(dimensions(walk)) - 1]
    return costs
