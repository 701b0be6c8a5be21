"""How a tensor lies on the wafers: its features along x, and its tokens along y."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from waferlab.firmware.grid import Indices
from waferlab.firmware.problems.shapes import round_up, share
from waferlab.firmware.wse.arch import Arch

HOLE = -1  # a place that holds no element. Its bits may be anything


@dataclass(frozen=True, eq=False)
class Layout:
    """A tensor as a matrix, whose entry (f, t) is element `features[f] + tokens[t]`.

    Elements are counted in row-major order. `tokens` is [sample, position]. If either is None, the
    tensor does not vary that way, and every column or every row of PEs has a copy.
    """

    features: Indices | None
    tokens: Indices | None
    batched: bool = False  # whether the wafers divide the samples. Otherwise each has them all


class Spread(NamedTuple):
    """Either a row of PEs has whole samples, or each sample spans several rows."""

    samples: int  # in a row
    span: int  # the rows of a sample
    positions: int  # of a sample in a row. The last rows of a span may have fewer, or none


@dataclass(frozen=True)
class Target:
    """Wafers that each have a mesh of one size."""

    arch: Arch
    width: int
    height: int
    wafers: int = 1

    def bounds(self, features: int) -> Indices:
        """Column x has the features from bounds[x] up to bounds[x + 1]."""
        return -(-np.arange(self.width + 1) * features // self.width)

    def wafer_samples(self, layout: Layout) -> int:
        assert layout.tokens is not None
        return share(len(layout.tokens), self.wafers if layout.batched else 1)

    def spread(self, layout: Layout) -> Spread:
        assert layout.tokens is not None
        samples = self.wafer_samples(layout)
        span = max(1, self.height // samples)
        return Spread(share(samples, self.height), span, share(layout.tokens.shape[1], span))

    def block(self, layout: Layout) -> tuple[int, int]:
        """A PE's part is a matrix of (lines, pitch): a line of tokens for each of its features."""
        lines = 1 if layout.features is None else share(len(layout.features), self.width)
        if layout.tokens is None:
            return lines, 1
        spread = self.spread(layout)
        return lines, round_up(spread.samples * spread.positions, 2)  # so halves fill words

    def feature_offsets(self, layout: Layout) -> Indices:
        """As [x, line]. A column's holes come last."""
        if layout.features is None:
            return np.zeros((self.width, 1), np.intp)
        bounds = self.bounds(len(layout.features))
        at = bounds[:-1, None] + np.arange(self.block(layout)[0])
        return np.where(at < bounds[1:, None], layout.features.take(at, mode="clip"), HOLE)

    def token_offsets(self, layout: Layout) -> Indices:
        """As [wafer, y, place in a line]. A row's holes come last."""
        if layout.tokens is None:
            return np.zeros((self.wafers, self.height, 1), np.intp)
        spread, (samples, positions) = self.spread(layout), layout.tokens.shape
        wafer, y, place = np.ogrid[: self.wafers, : self.height, : self.block(layout)[1]]
        local, within = np.divmod(place, spread.positions)
        own, each = y // spread.span * spread.samples + local, self.wafer_samples(layout)
        sample = wafer * each * layout.batched + own
        position = y % spread.span * spread.positions + within
        held = (local < spread.samples) & (own < each) & (sample < samples) & (position < positions)
        return np.where(held, layout.tokens.take(sample * positions + position, mode="clip"), HOLE)

    def elements(self, layout: Layout) -> Indices:
        """The element in each place, as [wafer, y, x, line, place]."""
        features = self.feature_offsets(layout)[:, :, None]
        tokens = self.token_offsets(layout)[:, :, None, None, :]
        return np.where((features == HOLE) | (tokens == HOLE), HOLE, features + tokens)
