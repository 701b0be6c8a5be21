"""MIX gives the lines of `left` to a head's columns, which each add up their own lines."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise, product

from waferlab.firmware.problems.shapes import round_up, share
from waferlab.firmware.wse.streaming.commands import Walk
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Attend
from waferlab.firmware.wse.streaming.steps.attend.attention import Attention
from waferlab.firmware.wse.streaming.steps.products import estimates
from waferlab.firmware.wse.streaming.steps.products.along_x import (
    OPERAND_BYTES,
    SUMS,
    Passage,
)
from waferlab.firmware.wse.streaming.steps.products.along_y import Spans
from waferlab.firmware.wse.streaming.steps.products.cutting import (
    packed,
    part,
    pieces,
    turned,
)
from waferlab.firmware.wse.streaming.steps.products.multiplier import DEPTH, Multiplier
from waferlab.firmware.wse.streaming.steps.products.stopwatch import (
    SHAPE,
    Counts,
    Stopwatch,
)
from waferlab.firmware.wse.streaming.steps.products.waves import Lags


class Mix(Attention):
    def __init__(self, step: Attend, target: Target) -> None:
        super().__init__(step, target)
        self._slabs = self.slabs(min(64, max(32, 2 * SUMS // self.channels // 2 * 2)), SUMS)
        tokens = round_up(len(self._slabs[0].tokens), 2)
        self._rows = min(self.channels, 2 * SUMS // tokens)
        # The scratch memory for operands holds a block's lines. If samples span rows, it then has
        # the block's values, and those of as many blocks as will fit, from one all-gather.
        room, gathered = OPERAND_BYTES // self.size, self.padded(self._rows)
        self._block = min(DEPTH, room // (tokens + 2 * gathered * (self.span > 1))) // 2 * 2
        self._values_at = self._block * tokens * self.size
        self._gathered_at = self._values_at + self._block * self._rows * self.size
        most = (OPERAND_BYTES - self._gathered_at) // self.size // gathered
        self._run = round_up(self.scores.each, self._block)
        if self.span > 1:
            self._run = most // self._block * self._block
        self.passes = len(self._slabs) * share(self.channels, self._rows)
        self.meetings = self.passes * share(self.scores.each, self._block)

    def write(self, column: Multiplier, x: int, spans: Spans, heads: list[int]) -> None:
        for head in heads:
            channels = self.right.group(head)
            users, tiles = self.right.columns(channels), self.right.tiles(x, channels, self._rows)
            for slab, rows in product(self._slabs, tiles):
                sums = packed(column.work + OPERAND_BYTES, len(rows), len(slab.tokens))
                own = self.right.walk(x, rows, range(self.j))
                for run in self._runs(head):
                    if self.span > 1 and rows:
                        at = column.work + self._gathered_at
                        gathered = spans.all_gather(own, self.positions(run), at)
                    for block in pieces(run, self._block):
                        passage = Passage.of(self.left, x, block, users)
                        lines = passage.write(column, self.left, x, slab.tokens, column.work)
                        add = self.positions(block).start > 0
                        for sample, places in slab.by_sample() if rows else ():
                            if self.span > 1:
                                values = self._values(column, gathered, run, block)
                            else:
                                values = self.right.walk(x, rows, self.positions(block, sample))
                            scores = part(lines, range(len(block)), places, self.size)
                            column.multiply(
                                part(sums, range(len(rows)), places), values, scores, add
                            )
                if rows:
                    column.store(self.result.walk(x, rows, slab.tokens), sums, self.result.size)

    def counts(self, channels: int, columns: int) -> Counts:
        slab, watch, runs = self._slabs[0], Stopwatch(self.arch, self.size), self._runs(0)
        tiles, tokens = share(channels, self._rows), len(slab.tokens)
        rows = range(share(channels, tiles))
        sums = packed(watch.work + OPERAND_BYTES, len(rows), tokens)
        gathered = turned(packed(watch.work + self._gathered_at, self._run, len(rows), self.size))
        depths = [len(block) for run in runs for block in pieces(run, self._block)]
        tile = Counts()
        for depth, count in Counter(depths).items():
            for _ in range(2):  # the second finds its shape already set
                lines = packed(watch.work, depth, tokens, self.size)
                values = self.right.walk(0, rows, range(depth))
                if self.span > 1:
                    values = self._values(watch, gathered, range(depth), range(depth))
                for _, places in slab.by_sample():
                    scores = part(lines, range(depth), places, self.size)
                    watch.multiply(part(sums, rows, places), values, scores, True)
                block = watch.lap()
            block = replace(block, multiplying=block.multiplying * channels / tiles / len(rows))
            passing = estimates.passing(self.arch, self.left, depth, tokens, columns)
            tile += (block.across(columns) + passing) * count
        watch.store(self.result.walk(0, rows, slab.tokens), sums, self.result.size)
        shapes = sum(a != b for a, b in pairwise(depths[1:])) + 2 * (len(depths) > 1)
        own = watch.lap() + SHAPE * shapes
        if self.span > 1:
            own += self.gathering(len(rows), self.scores.each / len(runs)) * len(runs)
        tile += own.across(columns) + estimates.crossing(self.left, tokens, len(depths), columns)
        tile += SHAPE.across(columns) * (len(depths) == 1) * (1 / self.passes)
        return self.fetching(tile * tiles * (len(self.left.tokens) / tokens), len(runs), columns)

    def waves(self, lags: Lags) -> None:
        self.gather_waves(lags, self._runs(0))

    def _runs(self, head: int) -> list[range]:
        """The lines whose values one all-gather brings."""
        return pieces(self.scores.group(head), self._run, self._block)

    def _values(self, column: Multiplier, gathered: Walk, run: range, block: range) -> Walk:
        """A block's part of a run, with each channel's values side by side."""
        rows, first = gathered.shape[0], block.start - run.start
        values = packed(column.work + self._values_at, rows, len(block), self.size)
        column.copy(
            values, part(gathered, range(rows), range(first, first + len(block)), self.size)
        )
        return values
