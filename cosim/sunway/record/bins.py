"""A picture of a whole run in a fixed amount of memory, however long that run is."""

import numpy as np

from waferlab.cosim.record.trace import Numbers

BINS = 1024


class Bins:
    """Amounts by lane and by time. The bins double in `width` whenever the run outgrows them."""

    def __init__(self, lanes: int) -> None:
        self.width = 1
        self._sums, self._moments = np.zeros((2, lanes, BINS), np.int64)

    def add(self, lanes: Numbers, cycles: Numbers, amounts: Numbers | int) -> None:
        self.reach(int(cycles.max(initial=0)) + 1)
        places = lanes * BINS + cycles // self.width
        np.add.at(self._sums.reshape(-1), places, amounts)
        np.add.at(self._moments.reshape(-1), places, amounts * cycles)

    def reach(self, end: int) -> None:
        while self.width * BINS < end:
            self.width *= 2
            for each in (self._sums, self._moments):
                each[:] = np.pad(each[:, ::2] + each[:, 1::2], ((0, 0), (0, BINS // 2)))

    def ends(self, end: int) -> Numbers:
        """Those of the bins of a run that stops there."""
        self.reach(end + 1)
        return np.arange(self.width, end + self.width, self.width).clip(max=end)

    def sums(self, end: int) -> Numbers:
        count = len(self.ends(end))
        return self._sums[:, :count]

    def areas(self, end: int) -> Numbers:
        """For a lane whose amounts are the changes of a level: that level summed over each bin."""
        ends = self.ends(end)
        sums, moments = (each[:, : len(ends)].cumsum(1) for each in (self._sums, self._moments))
        areas: Numbers = np.diff(sums * ends - moments, prepend=0)
        return areas
