"""Gradient: one operand's lines pass along x, and their products with the other's leave northwards.

A dense gradient is made in tiles of AXPYs. Where a mask makes it cheaper, each entry that is wanted
is one dot product.
"""

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware.graph.nodes import Array
from waferlab.firmware.grid import Indices
from waferlab.firmware.problems.shapes import round_up, share
from waferlab.firmware.wse.streaming.commands import Column, Walk
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Gradient
from waferlab.firmware.wse.streaming.steps.products import estimates, holes, outer
from waferlab.firmware.wse.streaming.steps.products.along_x import OPERAND_BYTES, Passage
from waferlab.firmware.wse.streaming.steps.products.along_y import sum_north
from waferlab.firmware.wse.streaming.steps.products.cutting import Matrix, packed, pieces, schedule
from waferlab.firmware.wse.streaming.steps.products.estimates import Tally
from waferlab.firmware.wse.streaming.steps.products.multiplier import (
    DOT_SUMS,
    Multiplier,
    longest_axpy,
)
from waferlab.firmware.wse.streaming.traffic import Cost, Encoded, Traffic, Words

_PAIRS = 240  # of one `dots` command, which must fit in a packet
_SKEW = 16  # bytes, which keep a chunk's lines out of the banks of a buffer's, at most pitches
_LOOP_WORDS = 200  # the most that a chunk's commands may be expected to have, in a loop
_SENDING = Tally(commands=17)


class _Method:
    """What the two ways share. The operand that moves is `right` if `swap`, or else `left`."""

    def __init__(self, step: Gradient, target: Target, swap: bool) -> None:
        self.target, self.swap, self.shape = target, swap, step.sent.shape
        matrices = [Matrix(each, target, self.shape[0]) for each in step.reads]
        self.moving, self.still = matrices[:: -1 if swap else 1]
        self.order = schedule(self.shape[0], *matrices)
        self.kinds = [
            (self.still.most_held(self.still.group(group)), len(columns))
            for group, columns in self.order
        ]

    def places(self, group: int, moving: Indices, still: Indices) -> Indices:
        """In `sent`, of the products of those features."""
        m, n = moving - group * self.moving.each, still - group * self.still.each
        m, n = (n, m) if self.swap else (m, n)
        return np.ravel((group * self.shape[1] + m) * self.shape[2] + n)

    def send(self, column: Multiplier, tile: Walk) -> None:
        sum_north(column, outer.outgoing(column, tile), self.target.height)

    def sending(self, elements: float, tiles: float) -> Tally:
        moving = elements + estimates.adding(self.target.arch, elements)
        return Tally(moving=moving) + _SENDING * tiles


class _Dense(_Method):
    def __init__(self, step: Gradient, target: Target, swap: bool) -> None:
        super().__init__(step, target, swap)
        tokens, each = len(self.still.tokens), self.moving.each
        sizes = sorted({min(lines, each) for lines in outer.CHUNKS})
        ways = [outer.Outer(self.moving, self.still, lines, tokens) for lines in sizes]
        self.outer = min(ways, key=lambda way: self._tally(way, max(self.kinds)).cycles)
        self.tally = estimates.critical(
            self.order, self.kinds, lambda kind: self._tally(self.outer, kind)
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

    def _tally(self, way: outer.Outer, kind: tuple[int, int]) -> Tally:
        (rows, columns), lines = kind, self.moving.each
        tiles = share(lines, way.lines) * way.tile_count(rows)
        made = way.tally(self.target.arch, lines, rows, columns)
        return made + self.sending(lines * rows, tiles) + estimates.crossing(2 * (columns - 1))


class _Sparse(_Method):
    def __init__(self, step: Gradient, target: Target, swap: bool) -> None:
        super().__init__(step, target, swap)
        self.slabs = pieces(self.still.tokens, longest_axpy(target.arch), 2)
        self.lines = (outer.ELEMENTS - _SKEW) // round_up(len(self.slabs[0]), 2)

    def tally(self, density: float) -> Tally:
        arch, size, lines = self.target.arch, self.still.size, self.moving.each
        length, chunks = len(self.still.tokens) / len(self.slabs), share(lines, self.lines)
        widening = estimates.converting(arch, length) * (size == 2)
        dot = length + estimates.adding(arch, length) + widening + 24

        def of_group(kind: tuple[int, int]) -> Tally:
            rows, columns = kind
            pairs = lines / chunks * rows * density
            tiles, spread = share(math.ceil(pairs), _PAIRS), math.sqrt(pairs * math.log(columns))
            slab = Tally(pairs * dot, commands=12 * tiles, waiting=0.75 * spread * dot)
            fetch = estimates.passing(arch, self.moving, lines / chunks, length, columns)
            fetch += Tally(moving=lines / chunks * widening)
            chunk = (slab + fetch * (tiles if len(self.slabs) > 1 else 1)) * len(self.slabs)
            chunk += self.sending(pairs, tiles) + Tally(commands=5 * tiles)
            packets = (pairs + 20) * len(self.slabs) / _PAIRS
            chunk += Tally(waiting=min(1, packets) * estimates.SUM_HOP * self.target.height)
            return chunk * chunks + estimates.crossing(2 * (columns - 1))

        return estimates.critical(self.order, self.kinds, of_group)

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
        at = column.work + _SKEW
        if column.size == 4:
            return passage.write(column, self.moving, x, slab, at)
        halves = passage.write(column, self.moving, x, slab, column.work + OPERAND_BYTES // 2)
        lines = packed(at, halves.shape[0], len(slab), 2)
        if used:
            column.transfer("fh2s", lines, halves)
        return lines


class _Choice:
    def __init__(self, step: Gradient, target: Target) -> None:
        ways = [_Dense(step, target, swap) for swap in (False, True)]
        self.dense = min(ways, key=lambda way: way.tally.cycles)
        usable = step.mask and len(self.dense.still.tokens) >= DOT_SUMS
        self._sparse = [_Sparse(step, target, swap) for swap in (False, True) if usable]

    def sparse(self, density: float) -> _Sparse | None:
        """If it is the quicker."""
        best = min(self._sparse, key=lambda way: way.tally(density).cycles, default=None)
        return best if best and best.tally(density).cycles < self.dense.tally.cycles else None


def encode(step: Gradient, target: Target) -> Encoded:
    choice = _Choice(step, target)
    matrices = choice.dense.moving, choice.dense.still
    held = [holes.samples_held(matrices[0], target, wafer) for wafer in range(target.wafers)]

    def with_holes_cleared(columns: list[tuple[Words, list[Indices]]]) -> list[Traffic]:
        places = [np.concatenate([np.zeros(0, np.intp), *own]) for _, own in columns]
        alike = {}
        for samples in set(held):
            start = Column(target.arch)
            for matrix in matrices:
                holes.clear_positions(start, matrix)
                holes.clear_samples(start, matrix, target.height, samples)
            words = [np.concatenate([start.words(), own]) for own, _ in columns]
            alike[samples] = Traffic(words, places)
        return [alike[samples] for samples in held]

    @cache
    def dense() -> list[Traffic]:
        return with_holes_cleared([choice.dense.column(x) for x in range(target.width)])

    @lru_cache(maxsize=2)  # a mask seldom changes
    def masked(mask: bytes) -> list[Traffic]:
        wanted = np.frombuffer(mask, np.bool_).reshape(step.sent.shape)
        sparse = choice.sparse(float(wanted.mean()))
        return with_holes_cleared(sparse.columns(wanted)) if sparse else dense()

    def traffic(streamed: Sequence[Array]) -> list[Traffic]:
        return masked((streamed[0] != 0).tobytes()) if streamed else dense()

    return traffic


def cost(step: Gradient, target: Target, density: float = 1) -> Cost:
    choice, entries = _Choice(step, target), float(step.sent.size)
    if sparse := choice.sparse(density):
        entries *= density
        tally = sparse.tally(density)
        words = entries * len(sparse.slabs) + tally.commands * target.width
    else:
        tally, words = choice.dense.tally, choice.dense.words()
    tally += Tally(waiting=(estimates.SUM_HOP + 1) * target.height)
    assert step.left.layout.tokens is not None
    tokens = target.wafer_samples(step.left.layout) * step.left.layout.tokens.shape[1]
    return Cost(tally.terms("gradient"), words, replies=entries, multiply_adds=entries * tokens)
