"""What the three forms share: how their tokens and positions are cut up."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from waferlab.firmware.problems.shapes import share
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Attend, Form
from waferlab.firmware.wse.streaming.steps.products import estimates
from waferlab.firmware.wse.streaming.steps.products.along_y import Spans
from waferlab.firmware.wse.streaming.steps.products.cutting import (
    Matrix,
    pieces,
    schedule,
)
from waferlab.firmware.wse.streaming.steps.products.estimates import Counts
from waferlab.firmware.wse.streaming.steps.products.multiplier import Multiplier

_FRESH_WAVES = 0.2  # about so many of the broadcasts along y are the first of their packet


class Slab(NamedTuple):
    """Tokens side by side: some positions i of one sample, or all those of several."""

    samples: range
    tokens: range

    def by_sample(self) -> Iterator[tuple[int, range]]:
        """Each one's number in the row, and its places in the slab."""
        length = len(self.tokens) // len(self.samples)
        for number, sample in enumerate(self.samples):
            yield sample, range(number * length, (number + 1) * length)


class Block(NamedTuple):
    """Positions j that one row of a span holds."""

    rank: int
    places: range  # in each of that row's samples
    lines: range  # the features of a head's scores that stand for them


class Attention(ABC):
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
    def counts(self, channels: int, columns: int) -> Counts:
        """Of a head, whose columns each have at most so many of its channels."""

    def slabs(self, tokens: int, samples: int) -> list[Slab]:
        """With at most so many of each."""
        i, whole = self.i, range(self.left.spread.samples)
        if i <= tokens:
            runs = pieces(whole, min(samples, tokens // i))
            return [Slab(run, range(run.start * i, run.stop * i)) for run in runs]
        cut = ((whole[b : b + 1], pieces(range(b * i, b * i + i), tokens, 2)) for b in whole)
        return [Slab(sample, each) for sample, parts in cut for each in parts]

    def blocks(self, head: int, most: int) -> Iterator[Block]:
        lines = self.scores.group(head)
        for rank, start in enumerate(range(0, len(lines), self.j)):
            own = lines[start : start + self.j]
            for places in pieces(range(len(own)), most):
                yield Block(rank, places, own[places.start : places.stop])

    def at(self, sample: int, block: Block) -> range:
        """A block's places in a line whose tokens are the positions j."""
        return range(sample * self.j + block.places.start, sample * self.j + block.places.stop)

    def broadcasting(self, elements: float) -> Counts:
        """Of `Spans.broadcast`, with the wave that each packet starts afresh."""
        if self.span == 1:
            return Counts(moving=elements, commands=10)
        words = elements * self.size / 4
        wave = estimates.crossing((self.span - 1) * _FRESH_WAVES)
        return Counts(moving=elements + estimates.RELAY * words, commands=19) + wave
