"""SCORE is like Stream, with a block of `right` in place of the weights."""

from dataclasses import replace
from itertools import product

from waferlab.firmware.problems.shapes import share
from waferlab.firmware.wse.streaming.commands import Walk
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Attend
from waferlab.firmware.wse.streaming.steps.attend.attention import Attention, Slab
from waferlab.firmware.wse.streaming.steps.products import estimates
from waferlab.firmware.wse.streaming.steps.products.along_x import (
    OPERAND_BYTES,
    SUMS,
    RowSums,
)
from waferlab.firmware.wse.streaming.steps.products.along_y import Spans
from waferlab.firmware.wse.streaming.steps.products.cutting import (
    packed,
    part,
    pieces,
    turned,
)
from waferlab.firmware.wse.streaming.steps.products.multiplier import Multiplier
from waferlab.firmware.wse.streaming.steps.products.stopwatch import (
    SHAPE,
    Counts,
    Stopwatch,
)
from waferlab.firmware.wse.streaming.steps.products.waves import Lags
from waferlab.firmware.wse.streaming.steps.tally import HOP


class Score(Attention):
    hop = HOP

    def __init__(self, step: Attend, target: Target) -> None:
        super().__init__(step, target)
        room = OPERAND_BYTES // self.size
        self._depth = min(self.channels, room)
        self._slabs = self.slabs(SUMS, room // self._depth)
        self._block = room // (self.padded(self._depth) * len(self._slabs[0].samples))
        self._rows = SUMS // len(self._slabs[0].tokens)
        self.passes = len(self._slabs)
        self.meetings = self.passes * share(self.scores.each, min(self._rows, self.scores.lines))

    def write(self, column: Multiplier, x: int, spans: Spans, heads: list[int]) -> None:
        sums = RowSums(column, x, self.result, ring=False)
        for head in heads:
            channels = self.left.group(head)
            adders = self.left.columns(channels)
            parts = pieces(self.left.held(x, channels), self._depth)
            for slab, block in product(self._slabs, pieces(self.scores.group(head), self._block)):
                for owner, rows in self.result.batches(block, self._rows):
                    if not (dest := sums.begin(owner, adders, rows, slab.tokens)):
                        continue
                    first = rows.start - block.start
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
        slab, lines, watch = self._slabs[0], self.scores.each, Stopwatch(self.arch, self.size)
        blocks = pieces(range(lines), self._block)
        batches = sum(len(list(self.result.batches(each, self._rows))) for each in blocks)
        tokens, rows = len(slab.tokens), lines / batches
        queries = self.left.walk(0, range(channels), slab.tokens)
        keys = packed(watch.work, len(slab.samples), channels, self.size)
        for _ in range(2):  # the second finds its shape already set
            _multiply(watch, slab, packed(watch.work, 1, tokens), keys, 0, queries, False)
            made = watch.lap()
        made = replace(made, multiplying=rows * made.multiplying)
        adding = estimates.summing(self.arch, self.result, made, (rows, tokens), columns, False)
        if columns > 1:  # the core starts the next `multiply` while the microthread adds
            made = replace(made, commands=made.commands * (1 - 1 / len(slab.samples)))
        if self.span > 1:
            block = self.gathering(channels, lines / len(blocks))
        else:
            self._keys(watch, 0, Spans(watch, 1, 1), slab, blocks[0], range(channels))
            block = watch.lap()
        total = (made.across(columns) + adding) * batches + block.across(columns) * len(blocks)
        total *= len(self.left.tokens) / tokens
        wave = Counts(waiting=HOP * (columns - 1) * 2)
        return (
            self.fetching(total, len(blocks), columns) + wave * self.passes + SHAPE.across(columns)
        )

    def waves(self, lags: Lags) -> None:
        self.gather_waves(lags, pieces(range(self.scores.each), self._block))

    def _keys(
        self, column: Multiplier, x: int, spans: Spans, slab: Slab, block: range, lines: range
    ) -> Walk:
        """A block of `right`, turned: a line of channels for each sample and position j."""
        if self.span > 1:
            own = self.right.walk(x, lines, range(self.j))
            return turned(spans.all_gather(own, self.positions(block), column.work))
        first = self.right.walk(x, lines, self.positions(block, slab.samples.start)).address
        shape = len(slab.samples), len(block), len(lines)
        source = Walk(first, shape, (self.j, 1, self.right.pitch))
        keys = Walk(column.work, (source.size // len(lines), len(lines)), (len(lines), 1))
        column.copy(Walk(column.work, shape, (len(block) * len(lines), len(lines), 1)), source)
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
