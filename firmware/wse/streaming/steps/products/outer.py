"""Products that sum over tokens: each line of one matrix with each line of another.

A chunk of the *moving* matrix's lines goes to the columns that hold the *still* one. Each makes a
tile of products, with one AXPY along the chunk for each token of each of its own lines.
"""

from waferlab.firmware.problems.shapes import round_up, share
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.streaming.commands import Walk
from waferlab.firmware.wse.streaming.steps.products import estimates
from waferlab.firmware.wse.streaming.steps.products.along_x import OPERAND_BYTES, SUMS, Passage
from waferlab.firmware.wse.streaming.steps.products.cutting import Matrix, packed, pieces, turned
from waferlab.firmware.wse.streaming.steps.products.estimates import Counts
from waferlab.firmware.wse.streaming.steps.products.multiplier import DEPTH, Multiplier

ELEMENTS = OPERAND_BYTES // 4  # of a chunk. Halves have room for a turned copy too
CHUNKS = 4, 8, 16, 24, 32, 48, 64  # the limits on a chunk's lines that are worth trying


class Outer:
    """With chunks of at most `lines`, summed over `tokens` at a time."""

    def __init__(self, moving: Matrix, still: Matrix, lines: int, tokens: int) -> None:
        self.moving, self.still, self.tokens = moving, still, tokens
        self.lines = round_up(lines, 2)
        self._rows = SUMS // self.lines
        self._slab = ELEMENTS // self.lines // 2 * 2
        self.slabs = share(tokens, self._slab)

    def tile_count(self, rows: int) -> int:
        return share(rows, self._rows)

    def words(self, tiles: int) -> int:
        """The most that the commands for one chunk's tiles can have."""
        parts = share(min(self.tokens, self._slab), DEPTH)
        products = 10 * parts * self.slabs * tiles
        return products + 44 * (tiles * self.slabs if self.slabs > 1 else 1)

    def tiles(self, x: int, group: int) -> list[range]:
        return self.still.tiles(x, self.still.group(group), self._rows)

    def write(
        self, column: Multiplier, x: int, passage: Passage, tokens: range, rows: range, first: bool
    ) -> Walk | None:
        """Make one tile of a chunk. Those after the first reuse the chunk, if it is there whole."""
        count = passage.west + len(passage.own) + passage.east
        tile = packed(column.work + OPERAND_BYTES, len(rows), count)
        for slab in pieces(tokens, self._slab, 2):
            if first or self.slabs > 1:
                self._vectors = self._fetch(column, x, passage, slab, bool(rows))
            if rows:
                scalars = self.still.walk(x, rows, slab)
                column.multiply(tile, scalars, self._vectors, slab.start > tokens.start)
        return tile if rows else None

    def counts(self, arch: Arch, lines: int, rows: int, columns: int) -> Counts:
        """For so many moving lines, with at most `rows` still ones in each of the columns."""
        size, chunks, tiles = self.still.size, share(lines, self.lines), self.tile_count(rows)
        count, slab = share(lines, chunks), share(self.tokens, self.slabs)
        each = estimates.dense(arch, size, rows / tiles, slab, count)
        each = Counts(each.multiplying * lines / (chunks * count), commands=each.commands + 5)
        each += Counts(rows / tiles * slab * estimates.STRIDING * (size == 4))
        fetch = estimates.passing(arch, self.moving, lines / chunks, slab, columns)
        if size == 2:
            fetch += Counts(moving=lines / chunks * slab, commands=7)
        fetches = tiles * self.slabs if self.slabs > 1 else 1
        return (each * tiles * self.slabs + fetch * fetches) * chunks

    def _fetch(self, column: Multiplier, x: int, passage: Passage, slab: range, used: bool) -> Walk:
        half = column.size == 2
        at = column.work + OPERAND_BYTES // 2 * half
        vectors = turned(passage.write(column, self.moving, x, slab, at))
        if half and used:  # an AXPY of halves has its full width only if they are side by side
            dense = packed(column.work, vectors.shape[0], vectors.shape[1], 2)
            column.copy(dense, vectors)
            return dense
        return vectors


def outgoing(column: Multiplier, tile: Walk) -> Walk:
    """Copy a tile to where the microthread can send it from, while the next is being made."""
    copy = tile._replace(address=tile.address + 4 * SUMS)
    column.settle()
    column.store(copy, tile, 4)
    return copy
