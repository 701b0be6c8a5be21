"""What the three forms share: how their tokens and positions are cut up."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

from waferlab.firmware.problems.shapes import round_up, share
from waferlab.firmware.wse.streaming.firmware import PACKET_WORDS
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Attend, Form
from waferlab.firmware.wse.streaming.steps.products import estimates
from waferlab.firmware.wse.streaming.steps.products.along_y import Spans
from waferlab.firmware.wse.streaming.steps.products.cutting import (
    Matrix,
    pieces,
    schedule,
)
from waferlab.firmware.wse.streaming.steps.products.multiplier import Multiplier
from waferlab.firmware.wse.streaming.steps.products.stopwatch import (
    PACKET,
    Counts,
    Stopwatch,
)
from waferlab.firmware.wse.streaming.steps.products.waves import Lags
from waferlab.firmware.wse.streaming.steps.tally import TEE_HOP, TEE_PACE

_HANDOVER = 7  # cycles for a row to turn from passing positions on to sending its own


class Slab(NamedTuple):
    """Tokens side by side: some positions i of one sample, or all those of several."""

    samples: range
    tokens: range

    def by_sample(self) -> Iterator[tuple[int, range]]:
        """Each one's number in the row, and its places in the slab."""
        length = len(self.tokens) // len(self.samples)
        for number, sample in enumerate(self.samples):
            yield sample, range(number * length, (number + 1) * length)


class Attention(ABC):
    passes: int  # over a head's positions j
    meetings: int  # the sums or passages along x, of one head
    hop = estimates.RELAY_HOP  # the cycles in which they cross a column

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

    @abstractmethod
    def waves(self, lags: Lags) -> None:
        """Those along y, of one pass."""

    def slabs(self, tokens: int, samples: int) -> list[Slab]:
        """With at most so many of each."""
        i, whole = self.i, range(self.left.spread.samples)
        if i <= tokens:
            runs = pieces(whole, min(samples, tokens // i))
            return [Slab(run, range(run.start * i, run.stop * i)) for run in runs]
        cut = ((whole[b : b + 1], pieces(range(b * i, b * i + i), tokens, 2)) for b in whole)
        return [Slab(sample, each) for sample, parts in cut for each in parts]

    def positions(self, lines: range, sample: int = 0) -> range:
        """Those j that some lines of scores stand for, counted from a row's first sample."""
        first = sample * self.j + lines.start % self.scores.each
        return range(first, first + len(lines))

    def padded(self, channels: int) -> int:
        """The elements that a position takes in an all-gather's block."""
        return round_up(channels, 4 // self.size) if self.span > 1 else channels

    def ranks(self, lines: range) -> range:
        """Of the rows that hold those positions j of the first head."""
        return range(lines.start // self.j, lines[-1] // self.j + 1)

    def fetching(self, head: Counts, blocks: int, columns: int) -> Counts:
        """With the packets that no all-gather starts."""
        packets = head.words / columns / PACKET_WORDS
        if self.span > 1:
            packets -= packets % (blocks * self.passes)
        return head + (PACKET * packets).across(columns)

    def gathering(self, channels: int, positions: float) -> Counts:
        """Of one all-gather, but for its waves."""
        watch = Stopwatch(self.arch, self.size)
        watch.command("all_gather", *[0] * 14)
        words = positions * self.padded(channels) * self.size / 4
        moving = min(positions, self.j) * channels + words * (TEE_PACE if self.span > 2 else 1)
        part = self.j * self.padded(channels) * self.size // 4
        if self.span > 2 and part * 4 % self.arch.word_bytes:
            # As measured, rows that hand over in the middle of a bank's word slow the FIFOs.
            moving += 2 * max(0, part - TEE_HOP / 2) * max(0, positions / self.j - 1)
        return watch.lap() + PACKET + Counts(moving=moving)

    def gather_waves(self, lags: Lags, blocks: list[range]) -> None:
        """Each all-gather starts a packet."""
        columns = len(self.order[0][1])
        words = self.counts(self.channels, columns).words / columns / self.passes / len(blocks)
        for block in blocks:
            lags.packet(min(words, PACKET_WORDS))
            first, last = self.ranks(block)[0], self.ranks(block)[-1]
            lags.wave(first, last, TEE_HOP + _HANDOVER)
            lags.wave(last, self.span - 1, TEE_HOP)
            lags.wave(last, 0, TEE_HOP)
            # Each further packet takes away more of the lead, until none is left.
            for _ in range(min(int(words), 2 * self.span + PACKET_WORDS) // PACKET_WORDS):
                lags.packet(PACKET_WORDS)
