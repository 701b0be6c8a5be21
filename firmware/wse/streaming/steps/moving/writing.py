"""The commands of a move's transfers."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import groupby, pairwise
from typing import NamedTuple

from waferlab.firmware.wse.streaming.commands import Column, words_of
from waferlab.firmware.wse.streaming.firmware import Sink, Source
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.steps.moving.pairing import Pairs
from waferlab.firmware.wse.streaming.steps.moving.routing import Copy, Transfer
from waferlab.firmware.wse.streaming.traffic import Words

_MAX_COUNT = 0xFFFF
_LINKS = {  # by a hop's (south, east)
    (0, 1): (Sink.EAST, Source.WEST),
    (0, -1): (Sink.WEST, Source.EAST),
    (1, 0): (Sink.SOUTH, Source.NORTH),
    (-1, 0): (Sink.NORTH, Source.SOUTH),
}


class _Stop(NamedTuple):
    """A PE on a transfer's path."""

    y: int
    source: Source | None
    sink: Sink | None
    keeps: bool


class Writer:
    def __init__(self, target: Target, pairs: Pairs, element_bytes: int) -> None:
        self.width, self.band, self.size = target.width, pairs.band, element_bytes
        self.columns = [Column(target.arch) for _ in range(target.width)]
        self._relays: dict[int, tuple[_Stop, int]] = {}  # words that a column has yet to pass on
        if pairs.band > 1:
            for column in self.columns:
                column.bands(pairs.band, pairs.rows)

    def transfer(self, transfer: Transfer) -> None:
        words = words_of(transfer.sent.size, self.size)
        for x, pairs in groupby(self._stops(transfer), key=lambda pair: pair[0]):
            stops = [stop for _, stop in pairs]
            if len(stops) == 1 and stops[0].source and not stops[0].keeps:
                # Relays that follow each other need only one instruction.
                stop, owed = self._relays.get(x, (stops[0], 0))
                if stop != stops[0] or owed + words > _MAX_COUNT:
                    self._column(x)
                    owed = 0
                self._relays[x] = stops[0], owed + words
                continue
            with (column := self._column(x)).together():
                for _, alike in groupby(stops, key=lambda stop: stop[1:]):
                    rows = list(alike)
                    with self._rows(column, min(each.y for each in rows), len(rows)):
                        self._stop(column, transfer, rows[0], words)
        for copy in transfer.copies:
            self.copy(copy)

    def copy(self, copy: Copy) -> None:
        y, x = divmod(copy.pe, self.width)
        with self._rows(column := self._column(x), y):
            column.transfer(f"mov{8 * self.size}", copy.dest, copy.source)

    def words(self) -> list[Words]:
        return [self._column(x).words() for x in range(self.width)]

    def _stops(self, transfer: Transfer) -> Iterator[tuple[int, _Stop]]:
        path, source = transfer.path(self.width).tolist(), None
        keepers = {transfer.last, *(each.pe for each in transfer.copies)}
        for pe, after in pairwise(path):
            y, x = divmod(pe, self.width)
            sink, arrival = _LINKS[after // self.width - y, after % self.width - x]
            yield x, _Stop(y, source, sink, pe in keepers)
            source = arrival
        yield path[-1] % self.width, _Stop(path[-1] // self.width, source, None, True)

    def _stop(self, column: Column, transfer: Transfer, stop: _Stop, words: int) -> None:
        halves = self.size == 2
        if not stop.source:
            assert stop.sink
            column.transfer("pack16" if halves else "mov32", stop.sink, transfer.sent)
        elif not stop.sink:
            column.transfer("unpack16" if halves else "mov32", transfer.received, stop.source)
        elif stop.keeps:
            column.tee(transfer.received.address, words, stop.source, stop.sink)
        else:
            column.transfer("mov32", stop.sink, stop.source, count=words)

    def _column(self, x: int) -> Column:
        """That column, after writing any relay that it has put off."""
        column = self.columns[x]
        if x in self._relays:
            stop, words = self._relays.pop(x)
            assert stop.source
            assert stop.sink
            with self._rows(column, stop.y):
                column.transfer("mov32", stop.sink, stop.source, count=words)
        return column

    def _rows(self, column: Column, first: int, count: int = 1) -> AbstractContextManager[None]:
        return column.rows(first, count, self.band) if self.band > 1 else nullcontext()
