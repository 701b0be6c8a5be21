"""A whole gradient, in tiles of AXPYs."""

from itertools import groupby

import numpy as np

from waferlab.firmware.grid import Indices
from waferlab.firmware.problems.shapes import share
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Gradient
from waferlab.firmware.wse.streaming.steps.gradient.method import Method
from waferlab.firmware.wse.streaming.steps.products import estimates, outer
from waferlab.firmware.wse.streaming.steps.products.along_x import Passage
from waferlab.firmware.wse.streaming.steps.products.cutting import pieces
from waferlab.firmware.wse.streaming.steps.products.estimates import Counts
from waferlab.firmware.wse.streaming.steps.products.multiplier import (
    Multiplier,
)
from waferlab.firmware.wse.streaming.traffic import Words

_LOOP_WORDS = 200  # the most that a chunk's commands may be expected to have, in a loop


class Dense(Method):
    def __init__(self, step: Gradient, target: Target, swap: bool) -> None:
        super().__init__(step, target, swap)
        tokens, each = len(self.still.tokens), self.moving.each
        sizes = sorted({min(lines, each) for lines in outer.CHUNKS})
        ways = [outer.Outer(self.moving, self.still, lines, tokens) for lines in sizes]
        self.outer = min(ways, key=lambda way: self._counts(way, max(self.kinds)).cycles)
        self.counts = estimates.critical(
            self.order, self.kinds, lambda kind: self._counts(self.outer, kind)
        )

    def column(self, x: int) -> tuple[Words, list[Indices]]:
        column, places = Multiplier(self.target.arch, self.still.size), []
        for group in (group for group, columns in self.order if x in columns):
            users, tiles = self.still.columns(self.still.group(group)), self.outer.tiles(x, group)
            chunks = self._chunks(group)
            places += [
                self.places(group, np.array(chunk), np.array(rows)[:, None])
                for chunk in chunks
                for rows in filter(None, tiles)
            ]
            passages = (Passage.of(self.moving, x, chunk, users) for chunk in chunks)
            # Sums go north and packets south, so each packet stalls a tall column. Loops need few.
            for passage, alike in groupby(passages):
                times = len(list(alike))
                if times > 1 and self._chunk_words(len(tiles)) <= _LOOP_WORDS:
                    with column.repeat(times):
                        self._chunk(column, x, passage, tiles)
                else:
                    for _ in range(times):
                        self._chunk(column, x, passage, tiles)
        column.settle()
        return column.words(), places

    def words(self) -> float:
        """Roughly, of all columns' commands."""
        chunks = len(self._chunks(0))
        total = 0
        for rows, columns in self.kinds:
            each = self._chunk_words(self.outer.tile_count(rows))
            total += columns * each // 2 * (min(chunks, 5) if each <= _LOOP_WORDS else chunks)
        return total

    def _chunks(self, group: int) -> list[range]:
        """The longer ones first, so that those that are alike are together."""
        features = self.moving.group(group)
        sizes = sorted(map(len, pieces(features, self.outer.lines, 2)), reverse=True)
        return [
            features[stop - size : stop] for size, stop in zip(sizes, np.cumsum(sizes), strict=True)
        ]

    def _chunk_words(self, tiles: int) -> int:
        """At most."""
        return self.outer.words(tiles) + 24 * tiles

    def _chunk(self, column: Multiplier, x: int, passage: Passage, tiles: list[range]) -> None:
        for number, rows in enumerate(tiles):
            if tile := self.outer.write(column, x, passage, self.still.tokens, rows, not number):
                self.send(column, tile)

    def _counts(self, way: outer.Outer, kind: tuple[int, int]) -> Counts:
        (rows, columns), lines = kind, self.moving.each
        chunks = share(lines, way.lines)
        tiles = chunks * way.tile_count(rows)
        made = way.counts(self.target.arch, lines, rows, columns)
        return made + self.sending(lines * rows, tiles) + self.crossing(chunks, columns)
