"""Products that sum over tokens: each line of one matrix with each line of another.

A chunk of the *moving* matrix's lines goes to the columns that hold the *still* one. Each makes a
tile of products, with one AXPY along the chunk for each token of each of its own lines.
"""

from collections.abc import Callable

from waferlab.firmware.problems.shapes import round_up, share
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.streaming.commands import Walk
from waferlab.firmware.wse.streaming.steps.products import estimates
from waferlab.firmware.wse.streaming.steps.products.along_x import OPERAND_BYTES, SUMS, Passage
from waferlab.firmware.wse.streaming.steps.products.cutting import (
    Matrix,
    lengths,
    packed,
    pieces,
    turned,
)
from waferlab.firmware.wse.streaming.steps.products.multiplier import Multiplier
from waferlab.firmware.wse.streaming.steps.products.stopwatch import (
    Counts,
    Stopwatch,
)

ELEMENTS = OPERAND_BYTES // 4  # of a chunk. Halves have room for a turned copy too
CHUNKS = 4, 8, 16, 24, 32, 48, 64  # the limits on a chunk's lines that are worth trying
_TIMED_SLABS = 8  # of a tile. Any others are taken to be like them

Finish = Callable[[Multiplier, Walk], None]  # what becomes of a tile


class Outer:
    """With chunks of at most `lines`, summed over `tokens` at a time.

    A tile may take `sums` of scratch memory. If it is `skewed`, it can be read by its columns
    without meeting the same bank each time.
    """

    def __init__(
        self,
        moving: Matrix,
        still: Matrix,
        lines: int,
        tokens: int,
        sums: int = SUMS,
        skewed: bool = False,
    ) -> None:
        self.moving, self.still, self.tokens = moving, still, tokens
        self.lines, self._skewed = round_up(lines, 2), skewed
        self._rows = sums // self._pitch(self.lines)
        self._slab = ELEMENTS // self.lines // 2 * 2
        self.slabs = share(tokens, self._slab)
        self.passages = share(moving.each, self.lines) * self.slabs  # of a group, at least

    def tile_count(self, rows: int) -> int:
        return share(rows, self._rows)

    def tiles(self, x: int, group: int) -> list[range]:
        return self.still.tiles(x, self.still.group(group), self._rows)

    def write(
        self, column: Multiplier, x: int, passage: Passage, tokens: range, rows: range, first: bool
    ) -> Walk | None:
        """Make one tile of a chunk. Those after the first reuse the chunk, if it is there whole."""
        tile = self._tile(column, len(rows), passage.lines)
        for slab in pieces(tokens, self._slab, 2):
            if first or self.slabs > 1:
                lines = passage.write(column, self.moving, x, slab, self.arrival(column))
                if rows:
                    self.use(column, lines)
            if rows:
                scalars = self.still.walk(x, rows, slab)
                column.multiply(tile, scalars, self._vectors, slab.start > tokens.start)
        return tile if rows else None

    def make(self, column: Multiplier, x: int, rows: range) -> Walk:
        """A tile of the chunk in use."""
        tile = self._tile(column, len(rows), self._vectors.shape[1])
        column.multiply(tile, self.still.walk(x, rows, range(self.tokens)), self._vectors)
        return tile

    def use(self, column: Multiplier, lines: Walk) -> None:
        """Make the next tiles from those lines."""
        self._vectors = turned(lines)
        if column.size == 2:  # an AXPY of halves has its full width only if they are side by side
            self._vectors = packed(column.work, lines.shape[1], lines.shape[0], 2)
            column.copy(self._vectors, turned(lines))

    def arrival(self, column: Multiplier) -> int:
        """Where a chunk's lines come to."""
        return column.work + OPERAND_BYTES // 2 * (column.size == 2)

    def chunk(self, arch: Arch, lines: int, rows: int, finish: Finish) -> Counts:
        """Of one column's work on a chunk that has come, if it has so many still lines."""
        watch, total = Stopwatch(arch, self.still.size), Counts()
        slabs = pieces(range(self.tokens), self._slab, 2)[:_TIMED_SLABS]
        for count, tiles in lengths(rows, self._rows).items():
            tile = self._tile(watch, count, lines)
            for _ in range(2):  # the second starts with the shape that the first leaves
                for slab in slabs:
                    self.use(watch, packed(self.arrival(watch), lines, len(slab), watch.size))
                    turning = watch.lap() if self.slabs == 1 else Counts()
                    scalars = self.still.walk(0, range(count), slab)
                    watch.multiply(tile, scalars, self._vectors, slab.start > 0)
                making = watch.lap() * (self.tokens / slabs[-1].stop)
            finish(watch, tile)
            total += (making + watch.lap()) * tiles
        return total + turning

    def passing(self, arch: Arch, lines: int, rows: int, columns: int) -> Counts:
        """Of bringing a chunk to the columns."""
        slabs = lengths(self.tokens, self._slab, 2).items()
        each = (estimates.passing(arch, self.moving, lines, n, columns) * k for n, k in slabs)
        return sum(each, Counts()) * self._fetches(rows)

    def crossing(self, columns: int) -> Counts:
        chunks = share(self.moving.each, self.lines)
        return estimates.crossing(self.moving, min(self.tokens, self._slab), chunks, columns)

    def _tile(self, column: Multiplier, rows: int, lines: int) -> Walk:
        return Walk(column.work + OPERAND_BYTES, (rows, lines), (self._pitch(lines), 1))

    def _pitch(self, lines: int) -> int:
        return round_up(lines, 4) + 2 if self._skewed else lines

    def _fetches(self, rows: int) -> int:
        return self.tile_count(rows) if self.slabs > 1 else 1


def outgoing(column: Multiplier, tile: Walk) -> Walk:
    """Copy a tile to where the microthread can send it from, while the next is being made."""
    copy = tile._replace(address=tile.address + 4 * SUMS)
    column.settle()
    column.store(copy, tile, 4)
    return copy
