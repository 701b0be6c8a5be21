"""An estimate of the cycles that a column's commands take."""

from collections.abc import Iterator
from contextlib import contextmanager

from waferlab.firmware.grid import MAX_MESH_SIDE
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.streaming.commands import Column, Walk
from waferlab.firmware.wse.streaming.firmware import Sink, Source
from waferlab.firmware.wse.streaming.steps.beats import beats

# In cycles, as measured on the RTL.
HOP, TEE_HOP = 7, 12  # for a wavelet to pass a PE that relays it, or one that also keeps it
TEE_PACE = 2.5  # for each word of a multicast
_COMMAND = 9  # on average
_DIVISION = 34

SLACK = 10  # wavelets that can wait between two PEs


class Tally(Column):
    """A column that times its first PE, as if that never waited for a link."""

    def __init__(self, arch: Arch) -> None:
        super().__init__(arch)
        self.cycles = 0.0
        self._obeyed = True

    def command(self, name: str, *fields: int) -> None:
        self.cycles += len(fields) // 2 + 1 + self._obeyed * _COMMAND  # every PE reads its words
        super().command(name, *fields)

    @contextmanager
    def rows(self, first: int, count: int = 1, period: int = MAX_MESH_SIDE) -> Iterator[None]:
        with super().rows(first, count, period):
            self._obeyed = first == 0
            yield
            self._obeyed = True

    def bands(self, period: int, rows: int) -> None:
        self.cycles += _DIVISION * (rows > period)  # in the lower rows, which the first waits for
        super().bands(period, rows)

    def transfer(
        self, operation: str, dest: Walk | Sink, *sources: Walk | Source, count: int = 0
    ) -> None:
        self.cycles += self._obeyed * (count or beats(self.arch, operation, dest, *sources))
        super().transfer(operation, dest, *sources, count=count)

    def tee(self, start: int, words: int, source: Source | None, sink: Sink | None) -> None:
        if source or sink:  # the two ends keep the pace of the PEs between them
            self.cycles += self._obeyed * words * (TEE_PACE - (not (source and sink)))
        super().tee(start, words, source, sink)
