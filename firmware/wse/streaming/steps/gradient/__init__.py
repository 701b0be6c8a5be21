"""Gradient: one operand's lines pass along x, and their products with the other's go north."""

from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np

from waferlab.firmware.graph.nodes import Array
from waferlab.firmware.grid import Indices
from waferlab.firmware.wse.streaming.commands import Column
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Gradient
from waferlab.firmware.wse.streaming.steps.gradient.dense import Dense
from waferlab.firmware.wse.streaming.steps.gradient.sparse import Sparse
from waferlab.firmware.wse.streaming.steps.holdings import samples_held
from waferlab.firmware.wse.streaming.steps.products import holes
from waferlab.firmware.wse.streaming.steps.products.multiplier import (
    DOT_SUMS,
)
from waferlab.firmware.wse.streaming.traffic import Cost, Encoded, Traffic, Words


class _Choice:
    def __init__(self, step: Gradient, target: Target) -> None:
        ways = [Dense(step, target, swap) for swap in (False, True)]
        self.dense = min(ways, key=lambda way: way.counts.cycles)
        usable = step.mask and len(self.dense.still.tokens) >= DOT_SUMS
        self._sparse = [Sparse(step, target, swap) for swap in (False, True) if usable]

    def sparse(self, density: float) -> Sparse | None:
        """If it is the quicker."""
        best = min(self._sparse, key=lambda way: way.counts(density).cycles, default=None)
        return best if best and best.counts(density).cycles < self.dense.counts.cycles else None


def encode(step: Gradient, target: Target) -> Encoded:
    choice = _Choice(step, target)
    matrices = choice.dense.moving, choice.dense.still
    held = [
        samples_held(target, matrices[0].buffer.layout, wafer) for wafer in range(target.wafers)
    ]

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
    sparse = choice.sparse(density)
    entries *= density if sparse else 1
    counts = (sparse.counts(density) if sparse else choice.dense.counts) + choice.dense.wave
    words = counts.words + 4 * target.width  # the first packet's own, `period` and `settle`
    assert step.left.layout.tokens is not None
    tokens = target.wafer_samples(step.left.layout) * step.left.layout.tokens.shape[1]
    return Cost(counts.terms("gradient"), words, replies=entries, multiply_adds=entries * tokens)
