"""MIX gives the lines of `left` to a head's columns, which each add up their own lines."""

from itertools import product

from waferlab.firmware.problems.shapes import round_up, share
from waferlab.firmware.wse.streaming.commands import Walk
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Attend
from waferlab.firmware.wse.streaming.steps.attend.attention import Attention, Block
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
)
from waferlab.firmware.wse.streaming.steps.products.estimates import Counts
from waferlab.firmware.wse.streaming.steps.products.multiplier import DEPTH, Multiplier


class Mix(Attention):
    def __init__(self, step: Attend, target: Target) -> None:
        super().__init__(step, target)
        self._slabs = self.slabs(min(64, max(32, 2 * SUMS // self.channels // 2 * 2)), SUMS)
        tokens = round_up(len(self._slabs[0].tokens), 2)
        self._rows = min(self.channels, 2 * SUMS // tokens)
        # The scratch memory for operands holds a block's lines, and after them its values.
        room = OPERAND_BYTES // self.size // (tokens + self._rows * (self.span > 1))
        self._block = min(DEPTH, room) // 2 * 2

    def write(self, column: Multiplier, x: int, spans: Spans, heads: list[int]) -> None:
        for head in heads:
            channels = self.right.group(head)
            users, tiles = self.right.columns(channels), self.right.tiles(x, channels, self._rows)
            for slab, rows in product(self._slabs, tiles):
                sums = packed(column.work + OPERAND_BYTES, len(rows), len(slab.tokens))
                for number, block in enumerate(self.blocks(head, self._block)):
                    passage = Passage.of(self.left, x, block.lines, users)
                    lines = passage.write(column, self.left, x, slab.tokens, column.work)
                    for sample, places in slab.by_sample() if rows else ():
                        own = self.right.walk(x, rows, self.at(sample, block))
                        values = self._values(column, spans, block, own)
                        scores = part(lines, range(len(block.lines)), places, self.size)
                        column.multiply(
                            part(sums, range(len(rows)), places), values, scores, number > 0
                        )
                if rows:
                    column.store(self.result.walk(x, rows, slab.tokens), sums, self.result.size)

    def counts(self, channels: int, columns: int) -> Counts:
        slab, tiles = self._slabs[0], share(channels, self._rows)
        blocks = len(list(self.blocks(0, self._block)))
        samples = self.left.spread.samples / len({each.samples for each in self._slabs})
        length, depth = len(slab.tokens) // len(slab.samples), self.scores.each / blocks
        whole = estimates.dense(self.arch, self.size, channels / tiles, round(depth), length)
        block = (whole * samples + Counts(commands=7 * min(1, 2 / blocks))) * (depth / round(depth))
        block += estimates.passing(self.arch, self.left, depth, samples * length, columns)
        if self.span > 1:
            block += self.broadcasting(depth * channels / tiles)
        store = estimates.storing(self.arch, channels / tiles * samples * length, self.result.size)
        return (
            (block * blocks + store + estimates.crossing(columns / 2 - 0.5))
            * tiles
            * len(self._slabs)
        )

    def _values(self, column: Multiplier, spans: Spans, block: Block, own: Walk) -> Walk:
        if self.span == 1:
            return own
        at = column.work + OPERAND_BYTES - self._rows * self._block * self.size
        values = packed(at, own.shape[0], own.shape[1], self.size)
        spans.broadcast(block.rank, own, values)
        return values
