"""How long the rows of a column wait for each other.

Rows have equal work, so only a wave puts one behind another. A pipeline pays for a wave once, since
the rows keep their lags. But packets come from the north and cannot pass a row that is still busy.
So a packet takes away the lead of the southern rows, and the next wave must build it up again.
"""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from waferlab.firmware.wse.arch import Arch


class Lags:
    """The cycles that each row has waited so far, as [sample, rank]."""

    def __init__(self, arch: Arch, span: int, samples: int) -> None:
        self._buffered, self.rows = arch.router_depth, np.zeros((samples, span))

    def packet(self, words: float) -> None:
        """A row also waits for those to its south, until the routers between hold the packet."""
        rows = self.rows.reshape(-1)
        reach = min(len(rows), 1 + int(words) // self._buffered)
        ahead = sliding_window_view(np.pad(rows, (0, reach - 1)), reach) - np.arange(reach)
        hops = np.arange(len(rows))
        rows[:] = np.maximum.accumulate(ahead.max(1) - hops) + hops

    def wave(self, first: int, last: int, hop: float) -> None:
        """From one rank to another, in every sample."""
        ranks = np.linspace(first, last, abs(last - first) + 1).round().astype(np.intp)
        delay = hop * np.arange(len(ranks))
        self.rows[:, ranks] = np.maximum.accumulate(self.rows[:, ranks] - delay, 1) + delay

    def of_passes(self, one: Callable[["Lags"], None], passes: int) -> float:
        """The last row's, taking every later pass to add what the second does."""
        one(self)
        first = float(self.rows.max())
        if passes > 1:
            one(self)
        return first + (passes - 1) * (float(self.rows.max()) - first)
