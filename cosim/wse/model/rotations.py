"""The counters that make every so many data wavelets of a queue start a control task."""

from waferlab.firmware.wse.registers import ROTATION_SETTINGS, ROTATIONS


class Rotations:
    """Each list is a register array."""

    def __init__(self) -> None:
        self.words, self.counts, self.limits = ([0] * ROTATIONS for _ in range(3))

    def turns(self, queue: int) -> bool:
        """Count a data wavelet that the scheduler takes, and say whether it is the odd one out."""
        for number, word in enumerate(self.words):
            if word and ROTATION_SETTINGS.unpack(word) == (queue, 1):
                at_limit = self.counts[number] == self.limits[number]
                self.counts[number] = 0 if at_limit else self.counts[number] + 1 & 0xFFFF
                return at_limit
        return False
