"""Attend: products of two activations, within each head and sample.

SCORE is like Stream, with `right` for its weights, and GATHER is like a dense Gradient. MIX gives
the lines of `left` to the head's columns, which each add up their own lines of the result. If a
sample spans rows, the positions j of one row are dealt with at a time, by all of them.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from waferlab.firmware.problems.shapes import round_up, share
from waferlab.firmware.wse.streaming.commands import Walk
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Attend, Form
from waferlab.firmware.wse.streaming.steps.products import estimates, holes, outer
from waferlab.firmware.wse.streaming.steps.products.along_x import (
    OPERAND_BYTES,
    SUMS,
    Passage,
    RowSums,
)
from waferlab.firmware.wse.streaming.steps.products.along_y import Spans
from waferlab.firmware.wse.streaming.steps.products.cutting import (
    Matrix,
    packed,
    part,
    pieces,
    schedule,
)
from waferlab.firmware.wse.streaming.steps.products.estimates import Tally
from waferlab.firmware.wse.streaming.steps.products.multiplier import DEPTH, Multiplier
from waferlab.firmware.wse.streaming.traffic import Cost, Encoded, Traffic


class _Slab(NamedTuple):
    """Tokens side by side: some positions i of one sample, or all those of several."""

    samples: range
    tokens: range

    def by_sample(self) -> Iterator[tuple[int, int, range]]:
        """Each one's number in the slab, its number in the row, and its places in the slab."""
        length = len(self.tokens) // len(self.samples)
        for number, sample in enumerate(self.samples):
            yield number, sample, range(number * length, (number + 1) * length)


class _Block(NamedTuple):
    """Positions j that one row of a span holds."""

    rank: int
    places: range  # in each of that row's samples
    lines: range  # the features of a head's scores that stand for them


class _Form(ABC):
    def __init__(self, step: Attend, target: Target) -> None:
        self.target, self.arch = target, target.arch
        buffers = step.left, step.right, step.result
        self.left, self.right, self.result = (Matrix(each, target, step.heads) for each in buffers)
        self.scores = self.result if step.form is Form.SCORE else self.left
        self.order = schedule(step.heads, self.left, self.right, self.result)
        self.size, self.samples = self.left.size, target.wafer_samples(step.left.layout)
        self.span, self.i = self.left.spread.span, self.left.spread.positions
        self.j = share(self.scores.each, self.span)
        self.channels = min(self.right.lines, self.right.each)

    @abstractmethod
    def write(self, column: Multiplier, x: int, spans: Spans, heads: list[int]) -> None: ...

    @abstractmethod
    def tally(self, channels: int, columns: int) -> Tally:
        """Of a head, whose columns each have at most so many of its channels."""

    def slabs(self, tokens: int, samples: int) -> list[_Slab]:
        """With at most so many of each."""
        i, whole = self.i, range(self.left.spread.samples)
        if i <= tokens:
            runs = pieces(whole, min(samples, tokens // i))
            return [_Slab(run, range(run.start * i, run.stop * i)) for run in runs]
        cut = ((whole[b : b + 1], pieces(range(b * i, b * i + i), tokens, 2)) for b in whole)
        return [_Slab(sample, each) for sample, parts in cut for each in parts]

    def blocks(self, head: int, most: int) -> Iterator[_Block]:
        lines = self.scores.group(head)
        for rank, start in enumerate(range(0, len(lines), self.j)):
            own = lines[start : start + self.j]
            for places in pieces(range(len(own)), most):
                yield _Block(rank, places, own[places.start : places.stop])

    def at(self, sample: int, block: _Block) -> range:
        """A block's places in a line whose tokens are the positions j."""
        return range(sample * self.j + block.places.start, sample * self.j + block.places.stop)

    def broadcasting(self, elements: float) -> Tally:
        """Of `Spans.broadcast`, with the wave that each packet starts afresh."""
        if self.span == 1:
            return Tally(moving=elements, commands=10)
        words = elements * self.size / 4
        return (
            Tally(moving=elements + estimates.RELAY * words, commands=22)
            + estimates.crossing(self.span - 1) * 0.2
        )


class _Score(_Form):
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
            adders, parts = (
                self.left.columns(channels),
                pieces(self.left.held(x, channels), self._depth),
            )
            for slab in self._slabs:
                for block in self.blocks(head, self._block):
                    for owner, rows in self.result.batches(block.lines, self._rows):
                        if not (dest := sums.begin(owner, adders, rows, slab.tokens)):
                            continue
                        first = rows.start - block.lines.start
                        for lines in parts:
                            if len(parts) > 1 or not first:
                                keys = self._keys(column, x, spans, slab, block, lines)
                            vectors = self.left.walk(x, lines, slab.tokens)
                            for number, _, places in slab.by_sample():
                                start = number * len(block.places) + first
                                column.multiply(
                                    part(dest, range(len(rows)), places),
                                    part(
                                        keys,
                                        range(start, start + len(rows)),
                                        range(len(lines)),
                                        self.size,
                                    ),
                                    part(vectors, range(len(lines)), places, self.size),
                                    lines is not parts[0],
                                )
                        if not parts:
                            column.fill(dest, 0)
                        sums.end()
        sums.close()

    def tally(self, channels: int, columns: int) -> Tally:
        slab, lines = self._slabs[0], self.scores.each
        blocks = list(self.blocks(0, self._block))
        batches = sum(len(list(self.result.batches(each.lines, self._rows))) for each in blocks)
        samples = self.left.spread.samples / len({each.samples for each in self._slabs})
        length = len(slab.tokens) // len(slab.samples)
        batch = estimates.dense(self.arch, self.size, lines / batches, channels, length) * samples
        elements = lines / batches * samples * length
        batch += estimates.summing(self.arch, elements, columns, self.result, ring=False)
        keys = self.broadcasting(samples * lines / len(blocks) * channels) * len(blocks)
        wave = Tally(waiting=estimates.SUM_HOP * (columns - 1))
        return (batch * batches + keys + wave) * len(self._slabs)

    def _keys(
        self, column: Multiplier, x: int, spans: Spans, slab: _Slab, block: _Block, lines: range
    ) -> Walk:
        """A block of `right`, turned: a line of channels for each sample and position j."""
        first = self.right.walk(x, lines, self.at(slab.samples.start, block)).address
        source = Walk(
            first, (len(slab.samples), len(block.places), len(lines)), (self.j, 1, self.right.pitch)
        )
        keys = Walk(column.work, (source.size // len(lines), len(lines)), (len(lines), 1))
        spans.broadcast(block.rank, source, keys)
        return keys


class _Mix(_Form):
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
            for slab in self._slabs:
                for rows in tiles:
                    sums = packed(column.work + OPERAND_BYTES, len(rows), len(slab.tokens))
                    for number, block in enumerate(self.blocks(head, self._block)):
                        passage = Passage.of(self.left, x, block.lines, users)
                        lines = passage.write(column, self.left, x, slab.tokens, column.work)
                        for _, sample, places in slab.by_sample() if rows else ():
                            column.multiply(
                                part(sums, range(len(rows)), places),
                                self._values(
                                    column,
                                    spans,
                                    block,
                                    self.right.walk(x, rows, self.at(sample, block)),
                                ),
                                part(lines, range(len(block.lines)), places, self.size),
                                number > 0,
                            )
                    if rows:
                        column.store(self.result.walk(x, rows, slab.tokens), sums, self.result.size)

    def tally(self, channels: int, columns: int) -> Tally:
        slab, tiles = self._slabs[0], share(channels, self._rows)
        blocks = len(list(self.blocks(0, self._block)))
        samples = self.left.spread.samples / len({each.samples for each in self._slabs})
        length, depth = len(slab.tokens) // len(slab.samples), self.scores.each / blocks
        whole = estimates.dense(self.arch, self.size, channels / tiles, round(depth), length)
        block = (whole * samples + Tally(commands=7 * min(1, 2 / blocks))) * (depth / round(depth))
        block += estimates.passing(self.arch, self.left, depth, samples * length, columns)
        if self.span > 1:
            block += self.broadcasting(depth * channels / tiles)
        store = estimates.storing(self.arch, channels / tiles * samples * length, self.result.size)
        return (block * blocks + store + estimates.crossing(columns - 1)) * tiles * len(self._slabs)

    def _values(self, column: Multiplier, spans: Spans, block: _Block, own: Walk) -> Walk:
        if self.span == 1:
            return own
        at = column.work + OPERAND_BYTES - self._rows * self._block * self.size
        values = packed(at, own.shape[0], own.shape[1], self.size)
        spans.broadcast(block.rank, own, values)
        return values


class _Gather(_Form):
    def __init__(self, step: Attend, target: Target) -> None:
        super().__init__(step, target)
        sizes = sorted({min(lines, self.j) for lines in outer.CHUNKS})
        ways = [outer.Outer(self.left, self.right, lines, self.i) for lines in sizes]
        columns = len(self.order[0][1])
        self._outer = min(ways, key=lambda way: self._tally(way, self.channels, columns).cycles)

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

    def tally(self, channels: int, columns: int) -> Tally:
        return self._tally(self._outer, channels, columns)

    def _store(self, column: Multiplier, spans: Spans, rank: int, dest: Walk, tile: Walk) -> None:
        if self.span == 1:
            column.store(dest, tile, self.result.size)
        else:
            spans.sum(rank, outer.outgoing(column, tile), dest, self.result.size)

    def _tally(self, way: outer.Outer, channels: int, columns: int) -> Tally:
        tiles = share(self.j, way.lines) * way.tile_count(channels)
        elements = self.j * channels / tiles
        tile = estimates.storing(self.arch, elements, self.result.size)
        if self.span > 1:
            adding = elements * min(2, self.span - 1) + estimates.adding(self.arch, elements)
            tile += Tally(moving=adding, commands=22, waiting=estimates.SUM_HOP * self.span / 4)
        rank = way.tally(self.arch, self.j, channels, columns) + tile * tiles
        sample = rank * (self.scores.each / self.j) + estimates.crossing(columns - 1)
        return sample * self.left.spread.samples


_FORMS: dict[Form, type[_Score | _Mix | _Gather]] = {
    Form.SCORE: _Score,
    Form.MIX: _Mix,
    Form.GATHER: _Gather,
}


def encode(step: Attend, target: Target) -> Encoded:
    form, words = _FORMS[step.form](step, target), []
    for x in range(target.width):
        column = Multiplier(target.arch, form.size)
        spans = Spans(column, target.height, form.span, form.samples)
        form.write(column, x, spans, [head for head, columns in form.order if x in columns])
        words.append(column.words())
    traffic = [Traffic(words)] * target.wafers
    return lambda _: traffic


def cost(step: Attend, target: Target, density: float = 1) -> Cost:
    form = _FORMS[step.form](step, target)
    kinds = [(form.right.most_held(form.right.group(head)), len(xs)) for head, xs in form.order]
    tally = estimates.critical(form.order, kinds, lambda kind: form.tally(*kind))
    tally += Tally(commands=10, waiting=target.height)
    assert step.left.layout.tokens is not None
    tokens = form.samples * step.left.layout.tokens.shape[1]
    multiply_adds = step.heads * form.scores.each * form.right.each * tokens
    return Cost(tally.terms("attend"), tally.commands * target.width, multiply_adds=multiply_adds)
