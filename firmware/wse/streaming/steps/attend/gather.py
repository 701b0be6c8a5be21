"""GATHER is like a dense Gradient for each sample, whose sums go to the row that stores them."""

from itertools import product

from waferlab.firmware.problems.shapes import share
from waferlab.firmware.wse.streaming.commands import Walk
from waferlab.firmware.wse.streaming.firmware import PACKET_WORDS
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Attend
from waferlab.firmware.wse.streaming.steps.attend.attention import Attention
from waferlab.firmware.wse.streaming.steps.products import holes, outer
from waferlab.firmware.wse.streaming.steps.products.along_x import (
    SUMS,
    Passage,
)
from waferlab.firmware.wse.streaming.steps.products.along_y import Spans
from waferlab.firmware.wse.streaming.steps.products.cutting import lengths, pieces
from waferlab.firmware.wse.streaming.steps.products.multiplier import Multiplier
from waferlab.firmware.wse.streaming.steps.products.stopwatch import (
    PACKET,
    SHAPE,
    Counts,
)
from waferlab.firmware.wse.streaming.steps.products.waves import Lags
from waferlab.firmware.wse.streaming.steps.tally import HOP

_HANDOVER = 10  # cycles for a row to turn from adding its own positions to passing others on
_PASSAGE_WORDS = 22  # those of an owner, with a new `shape`


class Gather(Attention):
    def __init__(self, step: Attend, target: Target) -> None:
        super().__init__(step, target)
        sizes = sorted({min(lines, self.scores.each) for lines in outer.CHUNKS})
        ways = [
            outer.Outer(self.left, self.right, lines, self.i, 2 * SUMS, self.span > 1)
            for lines in sizes
        ]
        columns = len(self.order[0][1])
        self._outer = min(ways, key=lambda way: self._counts(way, self.channels, columns).cycles)
        self._in_packet = self._packet_chunks(self._outer)
        self.passes, self.meetings = 1, self._outer.passages * self.left.spread.samples

    def write(self, column: Multiplier, x: int, spans: Spans, heads: list[int]) -> None:
        holes.clear_positions(column, self.left)
        holes.clear_positions(column, self.right)
        way = self._outer
        for head, sample in product(heads, range(self.left.spread.samples)):
            users, tiles = self.right.columns(self.right.group(head)), way.tiles(x, head)
            tokens = range(sample * self.i, (sample + 1) * self.i)
            for count, chunk in enumerate(pieces(self.scores.group(head), way.lines)):
                if self.span > 1 and count % self._in_packet == 0:
                    column.end_packet()
                passage = Passage.of(self.left, x, chunk, users)
                positions = self.positions(chunk, sample)
                for number, rows in enumerate(tiles):
                    if not (tile := way.write(column, x, passage, tokens, rows, not number)):
                        continue
                    if self.span > 1:
                        own = self.result.walk(x, rows, range(self.j))
                        spans.reduce_scatter(own, self.result.size, positions, tile)
                    else:
                        column.store(self.result.walk(x, rows, positions), tile, self.result.size)

    def counts(self, channels: int, columns: int) -> Counts:
        return self._counts(self._outer, channels, columns)

    def waves(self, lags: Lags) -> None:
        way = self._outer
        words = self._chunk(way, way.lines, self.channels).words + 3 * way.slabs
        tiles = way.tile_count(self.channels)
        for count, chunk in enumerate(pieces(range(self.scores.each), way.lines)):
            first, last = self.ranks(chunk)[0], self.ranks(chunk)[-1]
            if count % self._in_packet == 0:
                lags.packet(min(PACKET_WORDS, words * self._in_packet))
            for _ in range(tiles):
                lags.wave(self.span - 1, first, HOP)
                lags.wave(0, first, HOP)
                lags.wave(first, last, HOP + _HANDOVER)

    def _packet_chunks(self, way: outer.Outer) -> int:
        """Each packet makes the sums cross the span afresh, so all columns start theirs at once."""
        words = self._chunk(way, way.lines, self.channels).words + _PASSAGE_WORDS * way.slabs
        return max(1, int((PACKET_WORDS - 2) // words))

    def _chunk(self, way: outer.Outer, lines: int, channels: int) -> Counts:
        def finish(column: Multiplier, tile: Walk) -> None:
            if self.span > 1:
                column.command("reduce_scatter", *[0] * 14)
            else:
                dest = self.result.walk(0, range(tile.shape[0]), range(lines))
                column.store(dest, tile, self.result.size)

        chunk = way.chunk(self.arch, lines, channels, finish)
        if self.span > 1:  # a row adds its own positions twice, and then stores them
            own = min(lines, self.j) * (1 + (self.span > 2))
            chunk += Counts(moving=channels * (lines + own))
        return chunk

    def _counts(self, way: outer.Outer, channels: int, columns: int) -> Counts:
        sample, sizes = way.crossing(columns), lengths(self.scores.each, way.lines)
        for lines, count in sizes.items():
            chunk = self._chunk(way, lines, channels).across(columns)
            sample += (chunk + way.passing(self.arch, lines, channels, columns)) * count
        sample += SHAPE.across(columns) * 2 * (sizes.total() - max(sizes.values()))
        packets = sample.words / columns / PACKET_WORDS
        if self.span > 1:
            packets = max(packets, share(sizes.total(), self._packet_chunks(way)))
        sample += PACKET.across(columns) * packets
        return sample * self.left.spread.samples + SHAPE.across(columns)
