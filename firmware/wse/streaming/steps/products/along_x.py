"""Sums and broadcasts along a row of PEs, as one column takes part in them."""

from typing import NamedTuple

from waferlab.firmware.wse.streaming.commands import Walk
from waferlab.firmware.wse.streaming.firmware import WORK_BYTES, Sink, Source
from waferlab.firmware.wse.streaming.steps.products.cutting import Matrix, overlap, packed, part
from waferlab.firmware.wse.streaming.steps.products.multiplier import PIECE, Multiplier

SUMS = 256  # the elements that one sum may have. Two sets of them end the scratch memory
OPERAND_BYTES = WORK_BYTES - 8 * SUMS  # what comes before them


class RowSums:
    """Adds the columns' shares of a result's lines, each batch while the next is being made.

    With `ring`, a sum starts just east of the column that stores it and goes all the way round.
    Otherwise it comes to that column from both sides, and so leaves the further columns free.
    """

    def __init__(self, column: Multiplier, x: int, result: Matrix, ring: bool) -> None:
        self.column, self.x, self.result = column, x, result
        self._ring = ring
        self._free, self._busy = (column.work + OPERAND_BYTES + 4 * SUMS * n for n in (0, 1))
        self._live = False
        self._unrounded: tuple[Walk, Walk] | None = None  # halves, and their sums on the way

    def begin(self, owner: int, adders: range, lines: range, tokens: range) -> Walk | None:
        """Where to put this column's share, or None if the batch passes it by."""
        self._dest = self.result.walk(owner, lines, tokens)
        self._sources, self._sink = self._links(owner, adders)
        self._sums = packed(self._free, len(lines), len(tokens))
        if self.x != owner:
            return self._sums if self._sink else None
        return self._sums if self._sources or self.result.size == 2 else self._dest

    def end(self) -> None:
        column, sums, half = self.column, self._sums, self.result.size == 2
        if self._sink:
            column.sum(sums, next(iter(self._sources), None), self._sink)
        elif self._sources:
            for source in self._sources:
                last = source is self._sources[-1] and not half
                column.sum(sums, source, self._dest if last else sums)
        else:
            if half:
                column.store(self._dest, sums, 2)
            return
        self._round()
        self._unrounded = (self._dest, sums) if half and not self._sink else None
        self._free, self._busy, self._live = self._busy, self._free, True

    def close(self) -> None:
        if self._live:
            self.column.settle()
            self._round()

    def _round(self) -> None:
        if self._unrounded:
            self.column.store(*self._unrounded, 2)

    def _links(self, owner: int, adders: range) -> tuple[list[Source], Sink | None]:
        x, west, east = self.x, [Source.WEST], [Source.EAST]
        if self._ring and len(adders) > 1:
            width = len(self.result.bounds) - 1
            return west * (x != (owner + 1) % width), None if x == owner else Sink.EAST
        if x < owner:
            return west * (x > adders.start), Sink.EAST if x >= adders.start else None
        if x > owner:
            return east * (x < adders[-1]), Sink.WEST if x <= adders[-1] else None
        return west * (x > adders.start) + east * (x < adders[-1]), None


class Passage(NamedTuple):
    """One column's part in giving some lines of a matrix to a run of columns."""

    west: int  # how many of the lines are held west of it
    own: range
    east: int
    users: range

    @classmethod
    def of(cls, matrix: Matrix, x: int, lines: range, users: range) -> "Passage":
        west = overlap(lines, range(matrix.bounds[x]))
        own = matrix.held(x, lines)
        return cls(len(west), own or range(0), len(lines) - len(west) - len(own), users)

    @property
    def lines(self) -> int:
        return self.west + len(self.own) + self.east

    def write(self, column: Multiplier, matrix: Matrix, x: int, tokens: range, at: int) -> Walk:
        """Gives where the lines then are, if this column is a user. Scratch memory is `at`."""
        if self.users == range(x, x + 1) and not self.west + self.east:
            return matrix.walk(x, self.own, tokens)
        lines = packed(at, self.lines, len(tokens), matrix.size)
        words = lines.strides[0] * matrix.size // 4
        eastwards = [Sink.EAST] * (x < self.users[-1])
        westwards = [Sink.WEST] * (x > self.users.start)
        held = range(self.west, self.west + len(self.own))
        own = part(lines, held, range(len(tokens)), matrix.size)
        if held:  # first, so that no column waits for it
            column.copy(own, matrix.walk(x, self.own, tokens))
        if self.west and x <= self.users[-1]:
            column.relay(at, self.west * words, Source.WEST, *eastwards)
        if held:
            column.relay(own.address, len(held) * words, None, *eastwards, *westwards)
        if self.east and x >= self.users.start:
            # Neighbours whose pieces were out of step would each wait for all those beyond them.
            # The lines from the east differ in where they start, so count pieces from their end.
            after, count = at + 4 * words * held.stop, self.east * words
            odd = count % PIECE if westwards and count > PIECE else 0
            if odd:
                column.relay(after, odd, Source.EAST, *westwards)
            column.relay(after + 4 * odd, count - odd, Source.EAST, *westwards)
        return lines
