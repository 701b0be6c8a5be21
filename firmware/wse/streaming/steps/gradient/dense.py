"""A whole gradient, in tiles of AXPYs."""

from dataclasses import replace
from functools import partial
from itertools import groupby

import numpy as np

from waferlab.firmware.grid import Indices
from waferlab.firmware.problems.shapes import share
from waferlab.firmware.wse.streaming.firmware import PACKET_WORDS
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Gradient
from waferlab.firmware.wse.streaming.steps.gradient.method import Method
from waferlab.firmware.wse.streaming.steps.products import estimates, outer
from waferlab.firmware.wse.streaming.steps.products.along_x import Passage
from waferlab.firmware.wse.streaming.steps.products.cutting import lengths, packed
from waferlab.firmware.wse.streaming.steps.products.multiplier import (
    Multiplier,
)
from waferlab.firmware.wse.streaming.steps.products.stopwatch import (
    PACKET,
    SHAPE,
    Counts,
)
from waferlab.firmware.wse.streaming.traffic import Words

_RELAY_WORDS, _OWNER_WORDS = 10, 28  # the most of a passage, in a column with none or some of it
_HOLDER_WORDS = 4  # `fork` and `call`
_LOOP = Counts(commands=22, words=6)  # a relay's words, with `call`, `back` and `again`
_ROUTINE_WORDS = 3


class Dense(Method):
    """A column that waits for a packet holds up the others. So they all start theirs at once."""

    def __init__(self, step: Gradient, target: Target, swap: bool) -> None:
        super().__init__(step, target, swap)
        tokens, each = len(self.still.tokens), self.moving.each
        sizes = sorted({min(lines, each) for lines in outer.CHUNKS})
        ways = [outer.Outer(self.moving, self.still, lines, tokens) for lines in sizes]
        self.outer = min(ways, key=lambda way: self._counts(way, max(self.kinds)).cycles)
        counts, meetings = partial(self._counts, self.outer), self.outer.passages
        self.counts = estimates.critical(
            self.order, self.kinds, counts, self.still, meetings, estimates.RELAY_HOP
        ).counts

    def column(self, x: int) -> tuple[Words, list[Indices]]:
        column, places = Multiplier(self.target.arch, self.still.size), []
        for (group, columns), kind in zip(self.order, self.kinds, strict=True):
            if x not in columns:
                continue
            users, tiles = self.still.columns(self.still.group(group)), self.outer.tiles(x, group)
            features = self.moving.group(group)
            for size, count in lengths(len(features), self.outer.lines, 2).items():
                chunks = [features[at : at + size] for at in range(0, size * count, size)]
                features = features[size * count :]
                places += [
                    self.places(group, np.array(chunk), np.array(rows)[:, None])
                    for chunk in chunks
                    for rows in filter(None, tiles)
                ]
                passages = [Passage.of(self.moving, x, chunk, users) for chunk in chunks]
                work = self.outer.chunk(self.target.arch, size, kind[0], self.send)
                if self._loops(self.outer, work, size, count) and len(users) > 1:
                    self._looped(column, x, passages, tiles)
                else:
                    self._unrolled(column, x, passages, tiles, self._in_packet(self.outer, work))
        column.settle()
        return column.words(), places

    def _looped(
        self, column: Multiplier, x: int, passages: list[Passage], tiles: list[range]
    ) -> None:
        """In one packet, however many chunks of one size there are."""
        way, tokens = self.outer, self.still.tokens
        at = way.arrival(column)
        column.end_packet()
        with column.together():
            with column.routine() as routine:
                if tiles[0]:
                    way.use(column, packed(at, passages[0].lines, len(tokens), column.size))
                for rows in filter(None, tiles):
                    self.send(column, way.make(column, x, rows))
            for passage, alike in groupby(passages):
                with column.repeat(len(list(alike))):
                    passage.write(column, self.moving, x, tokens, at)
                    column.call(routine)

    def _unrolled(
        self, column: Multiplier, x: int, passages: list[Passage], tiles: list[range], each: int
    ) -> None:
        """With so many chunks in a packet."""
        for count, passage in enumerate(passages):
            if count and count % each == 0:
                column.end_packet()
            for number, rows in enumerate(tiles):
                if tile := self.outer.write(
                    column, x, passage, self.still.tokens, rows, not number
                ):
                    self.send(column, tile)

    def _loops(self, way: outer.Outer, work: Counts, size: int, count: int) -> bool:
        """Whether so many chunks need more than a packet, and would fit in one with loops."""
        if way.slabs > 1 or count <= self._in_packet(way, work):
            return False
        own = min(count, share(self.moving.lines - 1, size) + 1)
        passages = own * (_OWNER_WORDS + 1) + 2 * (_RELAY_WORDS + 3)
        return work.words + SHAPE.words + passages + 8 < PACKET_WORDS

    def _in_packet(self, way: outer.Outer, work: Counts) -> int:
        return max(1, int((PACKET_WORDS - 16) // (work.words + _OWNER_WORDS * way.slabs)))

    def _tiles_share(self, way: outer.Outer, rows: int, columns: int) -> float:
        """The columns' mean of tiles, over the most. Some have a line fewer than `rows`."""
        full = min(1, max(0, self.still.each / columns - (rows - 1)))
        fewer = way.tile_count(rows - 1) / way.tile_count(rows)
        return full + (1 - full) * fewer

    def _counts(self, way: outer.Outer, kind: tuple[int, int]) -> Counts:
        (rows, columns), arch = kind, self.target.arch
        total = way.crossing(columns)
        for size, count in lengths(self.moving.each, way.lines, 2).items():
            work = way.chunk(arch, size, rows, self.send)
            passing = way.passing(arch, size, rows, columns)
            busy = columns * self._tiles_share(way, rows, columns)
            chunks = (work.across(busy) + passing) * count
            if self._loops(way, work, size, count) and columns > 1:
                # A column with some of the lines writes their passages, and a loop on each side.
                holders = columns * size * count / self.moving.each
                loops = columns + holders * (1 - 3 / count)
                owning = estimates.owning(arch, self.moving, size, way.tokens, columns)
                words = busy * work.words + columns * (SHAPE.words + _ROUTINE_WORDS)
                words += loops * _LOOP.words
                words += (holders + count - 1) * _HOLDER_WORDS + count * owning.words
                obeyed = SHAPE.commands - SHAPE.words + _LOOP.commands
                fetching = words / columns - count * (work.words + passing.words / columns)
                total += replace(chunks + Counts(commands=count * obeyed + fetching), words=words)
                packets = 1.0
            else:
                total += chunks + SHAPE.across(columns)
                each = self._in_packet(way, work)
                packets = max((count - 1) // each, chunks.words / columns // PACKET_WORDS)
            total += (PACKET.across(columns) + self.wave) * packets
        return total
