"""Only the entries of a gradient that its mask wants, each as one dot product."""

import math

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware.grid import Indices
from waferlab.firmware.problems.shapes import round_up, share
from waferlab.firmware.wse.streaming.commands import Walk
from waferlab.firmware.wse.streaming.firmware import PACKET_WORDS
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Gradient
from waferlab.firmware.wse.streaming.steps.gradient.method import Method
from waferlab.firmware.wse.streaming.steps.products import estimates, outer
from waferlab.firmware.wse.streaming.steps.products.along_x import OPERAND_BYTES, Passage
from waferlab.firmware.wse.streaming.steps.products.cutting import packed, pieces
from waferlab.firmware.wse.streaming.steps.products.multiplier import (
    Multiplier,
    longest_axpy,
)
from waferlab.firmware.wse.streaming.steps.products.stopwatch import (
    PACKET,
    Counts,
    Stopwatch,
)
from waferlab.firmware.wse.streaming.traffic import Words

_PAIRS = 240  # of one `dots` command, which must fit in a packet
_FOLDING = 24  # cycles to start a dot product, and to add up its partial sums
_SKEW = 16  # bytes, which keep a chunk's lines out of the banks of a buffer's, at most pitches


class Sparse(Method):
    def __init__(self, step: Gradient, target: Target, swap: bool) -> None:
        super().__init__(step, target, swap)
        self.slabs = pieces(self.still.tokens, longest_axpy(target.arch), 2)
        self.lines = (outer.ELEMENTS - _SKEW) // round_up(len(self.slabs[0]), 2)

    def counts(self, density: float) -> Counts:
        arch, size, lines = self.target.arch, self.still.size, self.moving.each
        slabs, length, chunks = len(self.slabs), len(self.slabs[0]), share(lines, self.lines)
        tokens = len(self.still.tokens) / slabs
        dot = tokens + tokens / (arch.lanes // 2) * (1 + (size == 2)) + _FOLDING
        watch, chunk = Stopwatch(arch, size), round(lines / chunks)
        if size == 2:
            self._widen(watch, packed(watch.work + OPERAND_BYTES // 2, chunk, length, 2))
        widening = watch.lap()

        def of_group(kind: tuple[int, int]) -> Counts:
            rows, columns = kind
            pairs = lines / chunks * rows * density
            tiles, spread = share(math.ceil(pairs), _PAIRS), math.sqrt(pairs * math.log(columns))
            tile = packed(watch.work + OPERAND_BYTES, 1, math.ceil(pairs / tiles) or 1)
            watch.fill(tile, 0)
            self.send(watch, tile)
            each = watch.lap() * tiles
            watch.dots(tile.address, length, [])
            each += (watch.lap() * tiles + Counts(pairs * dot, commands=pairs)) * slabs
            mean = self.still.each / columns / rows  # the share of the pairs that a column has
            each += Counts(waiting=0.75 * spread * dot, words=pairs * mean) * slabs
            packets = each.words / PACKET_WORDS
            fetch = estimates.passing(arch, self.moving, chunk, length, columns)
            fetch += widening.across(columns)
            each = (each + PACKET * packets).across(columns) + self.wave * packets
            each += fetch * slabs * (tiles if slabs > 1 else 1)
            return each * chunks + estimates.crossing(self.moving, length, chunks, columns)

        return estimates.critical(self.order, self.kinds, of_group, self.still, chunks).counts

    def columns(self, wanted: NDArray[np.bool_]) -> list[tuple[Words, list[Indices]]]:
        width, wanted = self.target.width, wanted.swapaxes(1, 2) if self.swap else wanted
        writers = [Multiplier(self.target.arch, self.still.size) for _ in range(width)]
        places: list[list[Indices]] = [[] for _ in range(width)]
        for group, columns in self.order:
            features = self.still.group(group)
            users = self.still.columns(features)
            for chunk in pieces(self.moving.group(group), self.lines):
                first = chunk.start - group * self.moving.each
                still, line = wanted[group, first : first + len(chunk)].T.nonzero()
                still += features.start
                cuts = np.searchsorted(still, self.still.bounds[columns.start : columns.stop + 1])
                tiles = -(-np.diff(cuts).max() // _PAIRS)
                for x, start, stop in zip(columns, cuts[:-1], cuts[1:], strict=True):
                    passage = Passage.of(self.moving, x, chunk, users)
                    own = np.stack([line[start:stop], still[start:stop] - self.still.bounds[x]], 1)
                    self._chunk(writers[x], x, passage, np.array_split(own, tiles) if tiles else [])
                    places[x].append(self.places(group, chunk.start + own[:, 0], still[start:stop]))
        for column in writers:
            column.settle()
        return [(column.words(), own) for column, own in zip(writers, places, strict=True)]

    def _chunk(self, column: Multiplier, x: int, passage: Passage, tiles: list[Indices]) -> None:
        """A tile's pairs are each a line of the chunk and one of the column's still lines."""
        still = self.still
        for pairs in tiles:
            tile = packed(column.work + OPERAND_BYTES, 1, len(pairs))
            if len(pairs):
                column.fill(tile, 0)
            for slab in self.slabs:
                if pairs is tiles[0] or len(self.slabs) > 1:
                    lines = self._fetch(column, x, passage, slab, len(pairs) > 0)
                if len(pairs):
                    firsts = lines.address, still.buffer.address + slab.start * still.size
                    addresses = firsts + pairs * (4 * lines.strides[0], still.pitch * still.size)
                    column.dots(tile.address, len(slab), addresses.ravel().tolist())
            if len(pairs):
                self.send(column, tile)

    def _fetch(self, column: Multiplier, x: int, passage: Passage, slab: range, used: bool) -> Walk:
        """As f32. Halves arrive high enough that widening overwrites only those it has read."""
        if column.size == 4:
            return passage.write(column, self.moving, x, slab, column.work + _SKEW)
        halves = passage.write(column, self.moving, x, slab, column.work + OPERAND_BYTES // 2)
        return self._widen(column, halves) if used else halves

    def _widen(self, column: Multiplier, halves: Walk) -> Walk:
        lines = packed(column.work + _SKEW, halves.shape[0], halves.shape[1], 2)
        column.transfer("fh2s", lines, halves)
        return lines
