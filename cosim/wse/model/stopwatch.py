"""The stopwatch, `TIMESTAMP`."""

from collections.abc import Callable

_CONTROL_MASK = 0b111


class Stopwatch:
    def __init__(self, clock: Callable[[], int]) -> None:
        self._clock = clock
        self.control = 0
        self._count = self._since = 0  # what it showed, and when

    def read(self) -> int:
        return self._count + (self._clock() - self._since if self.control else 0)

    def set_control(self, word: int) -> None:
        self._count, self._since = self.read(), self._clock()
        self.control = word & _CONTROL_MASK

    def clear(self) -> None:
        self._count, self._since = 0, self._clock()
