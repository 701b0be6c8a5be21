"""SCORE is like Stream, with a block of `right` in place of the weights."""

from itertools import product

from waferlab.firmware.wse.streaming.commands import Walk
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Attend
from waferlab.firmware.wse.streaming.steps.attend.attention import Attention, Block, Slab
from waferlab.firmware.wse.streaming.steps.products import estimates
from waferlab.firmware.wse.streaming.steps.products.along_x import (
    OPERAND_BYTES,
    SUMS,
    RowSums,
)
from waferlab.firmware.wse.streaming.steps.products.along_y import Spans
from waferlab.firmware.wse.streaming.steps.products.cutting import (
    part,
    pieces,
)
from waferlab.firmware.wse.streaming.steps.products.estimates import Counts
from waferlab.firmware.wse.streaming.steps.products.multiplier import Multiplier


class Score(Attention):
    def __init__(self, step: Attend, target: Target) -> None:
        super().__init__(step, target)
        room = OPERAND_BYTES // self.size
        self._depth = min(self.channels, room)
        self._slabs = self.slabs(SUMS, room // self._depth)
        self._block = room // (self._depth * len(self._slabs[0].samples))
        self._rows = SUMS // len(self._slabs[0].tokens)

    def write(self, column: Multiplier, x: int, spans: Spans, heads: list[int]) -> None:
        sums = RowSums(column, x, self.result, ring=False)
        for head in heads:
            channels = self.left.group(head)
            adders = self.left.columns(channels)
            parts = pieces(self.left.held(x, channels), self._depth)
            for slab, block in product(self._slabs, self.blocks(head, self._block)):
                for owner, rows in self.result.batches(block.lines, self._rows):
                    if not (dest := sums.begin(owner, adders, rows, slab.tokens)):
                        continue
                    first = rows.start - block.lines.start
                    for lines in parts:
                        if len(parts) > 1 or not first:
                            keys = self._keys(column, x, spans, slab, block, lines)
                        queries = self.left.walk(x, lines, slab.tokens)
                        _multiply(column, slab, dest, keys, first, queries, lines is not parts[0])
                    if not parts:
                        column.fill(dest, 0)
                    sums.end()
        sums.close()

    def counts(self, channels: int, columns: int) -> Counts:
        slab, lines = self._slabs[0], self.scores.each
        blocks = list(self.blocks(0, self._block))
        batches = sum(len(list(self.result.batches(each.lines, self._rows))) for each in blocks)
        samples = self.left.spread.samples / len({each.samples for each in self._slabs})
        length = len(slab.tokens) // len(slab.samples)
        batch = estimates.dense(self.arch, self.size, lines / batches, channels, length) * samples
        elements = lines / batches * samples * length
        batch += estimates.summing(self.arch, elements, columns, self.result, ring=False)
        keys = self.broadcasting(samples * lines / len(blocks) * channels) * len(blocks)
        wave = Counts(waiting=estimates.SUM_HOP * (columns - 1))
        return (batch * batches + keys + wave) * len(self._slabs)

    def _keys(
        self, column: Multiplier, x: int, spans: Spans, slab: Slab, block: Block, lines: range
    ) -> Walk:
        """A block of `right`, turned: a line of channels for each sample and position j."""
        first = self.right.walk(x, lines, self.at(slab.samples.start, block)).address
        shape = len(slab.samples), len(block.places), len(lines)
        source = Walk(first, shape, (self.j, 1, self.right.pitch))
        keys = Walk(column.work, (source.size // len(lines), len(lines)), (len(lines), 1))
        spans.broadcast(block.rank, source, keys)
        return keys


def _multiply(
    column: Multiplier, slab: Slab, dest: Walk, keys: Walk, first: int, queries: Walk, add: bool
) -> None:
    """Each sample's queries with its own keys, from the block's line `first` on."""
    rows, channels = range(dest.shape[0]), range(queries.shape[0])
    for number, (_, places) in enumerate(slab.by_sample()):
        start = number * keys.shape[0] // len(slab.samples) + first
        scalars = part(keys, range(start, start + len(rows)), channels, column.size)
        vectors = part(queries, channels, places, column.size)
        column.multiply(part(dest, rows, places), scalars, vectors, add)
