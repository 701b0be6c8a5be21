"""GATHER is like a dense Gradient for each sample, whose sums go to the row that stores them."""

from waferlab.firmware.problems.shapes import share
from waferlab.firmware.wse.streaming.commands import Walk
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Attend
from waferlab.firmware.wse.streaming.steps.attend.attention import Attention
from waferlab.firmware.wse.streaming.steps.products import estimates, holes, outer
from waferlab.firmware.wse.streaming.steps.products.along_x import (
    Passage,
)
from waferlab.firmware.wse.streaming.steps.products.along_y import Spans
from waferlab.firmware.wse.streaming.steps.products.estimates import Counts
from waferlab.firmware.wse.streaming.steps.products.multiplier import Multiplier


class Gather(Attention):
    def __init__(self, step: Attend, target: Target) -> None:
        super().__init__(step, target)
        sizes = sorted({min(lines, self.j) for lines in outer.CHUNKS})
        ways = [outer.Outer(self.left, self.right, lines, self.i) for lines in sizes]
        columns = len(self.order[0][1])
        self._outer = min(ways, key=lambda way: self._counts(way, self.channels, columns).cycles)

    def write(self, column: Multiplier, x: int, spans: Spans, heads: list[int]) -> None:
        holes.clear_positions(column, self.left)
        holes.clear_positions(column, self.right)
        for head in heads:
            users, tiles = self.right.columns(self.right.group(head)), self._outer.tiles(x, head)
            for sample in range(self.left.spread.samples):
                tokens = range(sample * self.i, (sample + 1) * self.i)
                for block in self.blocks(head, self._outer.lines):
                    passage = Passage.of(self.left, x, block.lines, users)
                    for number, rows in enumerate(tiles):
                        if tile := self._outer.write(column, x, passage, tokens, rows, not number):
                            dest = self.result.walk(x, rows, self.at(sample, block))
                            self._store(column, spans, block.rank, dest, tile)
        column.settle()

    def counts(self, channels: int, columns: int) -> Counts:
        return self._counts(self._outer, channels, columns)

    def _store(self, column: Multiplier, spans: Spans, rank: int, dest: Walk, tile: Walk) -> None:
        if self.span == 1:
            column.store(dest, tile, self.result.size)
        else:
            spans.sum(rank, outer.outgoing(column, tile), dest, self.result.size)

    def _counts(self, way: outer.Outer, channels: int, columns: int) -> Counts:
        tiles = share(self.j, way.lines) * way.tile_count(channels)
        elements = self.j * channels / tiles
        tile = estimates.storing(self.arch, elements, self.result.size)
        if self.span > 1:
            adding = elements * min(2, self.span - 1) + estimates.adding(self.arch, elements)
            tile += Counts(moving=adding, commands=19, waiting=estimates.SUM_HOP * self.span / 4)
        rank = way.counts(self.arch, self.j, channels, columns) + tile * tiles
        sample = rank * (self.scores.each / self.j) + estimates.crossing(columns / 2 - 0.5)
        return sample * self.left.spread.samples
