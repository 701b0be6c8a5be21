"""Stream: each weight that is not zero comes down its column, and triggers one AXPY.

A batch of rows of the result is made at a time. Each column multiplies the lines that it holds,
and the columns' shares are then summed along x while they work on the next batch.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware.graph.nodes import Array
from waferlab.firmware.graph.reference import HALVES
from waferlab.firmware.grid import Indices
from waferlab.firmware.problems.shapes import share
from waferlab.firmware.wse.streaming.commands import Walk
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Stream
from waferlab.firmware.wse.streaming.steps.products import estimates
from waferlab.firmware.wse.streaming.steps.products.along_x import OPERAND_BYTES, SUMS, RowSums
from waferlab.firmware.wse.streaming.steps.products.cutting import Matrix, packed, pieces, schedule
from waferlab.firmware.wse.streaming.steps.products.multiplier import ROW_END, Multiplier
from waferlab.firmware.wse.streaming.steps.products.stopwatch import (
    PACKET,
    SHAPE,
    Counts,
    Stopwatch,
    axpys,
)
from waferlab.firmware.wse.streaming.steps.tally import HOP
from waferlab.firmware.wse.streaming.traffic import Cost, Encoded, Traffic, Words

# A column's words with the weights left out, where the weights go, and which they are.
_Template = tuple[Words, Indices, Indices]


class _Product:
    def __init__(self, step: Stream, target: Target) -> None:
        self.target, self.groups = target, step.weights.shape[0]
        self.source = Matrix(step.source, target, self.groups)
        self.result = Matrix(step.result, target, self.groups)
        self.order = schedule(self.groups, self.source, self.result)
        self.slabs = pieces(self.source.tokens, SUMS, 2)
        # A sparse weight takes twice its size, and all but one of a batch's may be there.
        room = OPERAND_BYTES // (2 * self.source.size)
        self.depth = min(room, self.source.lines, self.source.each)
        self.rows = min(room // self.depth, SUMS // len(self.slabs[0]))

    def template(self, x: int, present: NDArray[np.bool_]) -> _Template:
        """`present` is [result's feature, k]."""
        source, size = self.source, self.source.size
        column = Multiplier(self.target.arch, size)
        sums = RowSums(column, x, self.result, ring=self.groups == 1)
        loads: list[tuple[Indices, Indices]] = []
        for group, columns in self.order:
            if x not in columns and self.groups > 1:
                continue
            features = source.group(group)
            adders, parts = source.columns(features), pieces(source.held(x, features), self.depth)
            for owner, rows in self.result.batches(self.result.group(group), self.rows):
                for tokens in self.slabs:
                    if not (dest := sums.begin(owner, adders, rows, tokens)):
                        continue
                    for lines in parts:
                        first = lines.start - features.start
                        block = present[rows.start : rows.stop, first : first + len(lines)]
                        if len(parts) > 1 or not tokens.start:
                            words, places = self._entries(block)
                            column.load(column.work, words)
                            row, k = block.nonzero()
                            loads.append((places, (rows.start + row) * source.each + first + k))
                        vectors, add = source.walk(x, lines, tokens), lines is not parts[0]
                        if block.all():
                            weights = Walk(column.work, block.shape, (len(lines), 1))
                            column.multiply(dest, weights, vectors, add)
                        else:
                            column.multiply_sparse(dest, column.work, vectors, add)
                    if not parts:
                        column.fill(dest, 0)
                    sums.end()
        sums.close()
        words, none = column.words(), np.zeros(0, np.intp)
        starts = column.loaded_at()
        spots = [at * 4 // size + each for at, (each, _) in zip(starts, loads, strict=True)]
        return words, np.concatenate([none, *spots]), np.concatenate([none, *(k for _, k in loads)])

    def _entries(self, block: NDArray[np.bool_]) -> tuple[Words, Indices]:
        """A batch's words, and where its weights go among them. See kernels/products.s."""
        size = self.source.size
        if block.all():
            return np.zeros(share(block.size * size, 4), np.uint32), np.arange(block.size)
        counts = block.sum(axis=1)
        ends, (row, k) = np.maximum(counts, 1).cumsum(), block.nonzero()
        at = np.arange(len(row)) + (counts == 0).cumsum()[row]
        entries = np.zeros((ends[-1], size // 2), np.uint32)
        entries[at, 0] = (k * self.source.pitch * size // 2) << 16 | 1
        entries[ends[counts > 0] - 1, 0] |= ROW_END
        return entries.ravel(), 2 * at + (size == 4)


def encode(step: Stream, target: Target) -> Encoded:
    product = _Product(step, target)
    storage = np.dtype(HALVES.get(step.source.node.dtype, np.float32))

    @lru_cache(maxsize=2)  # the zeros of one step are mostly those of the last
    def templates(pattern: bytes) -> list[_Template]:
        present = np.frombuffer(pattern, np.bool_).reshape(-1, product.source.each)
        return [product.template(x, present) for x in range(target.width)]

    def traffic(streamed: Sequence[Array]) -> list[Traffic]:
        weights = np.ravel(streamed[0]).astype(storage)
        bits = weights.view(f"<u{storage.itemsize}")
        columns = []
        for template, places, which in templates((bits << 1 != 0).tobytes()):
            columns.append(template.copy())
            columns[-1].view(bits.dtype)[places] = bits[which]
        return [Traffic(columns)] * target.wafers

    return traffic


def cost(step: Stream, target: Target, density: float = 1) -> Cost:
    product, arch = _Product(step, target), target.arch
    source, result, size = product.source, product.result, product.source.size
    slabs, length = len(product.slabs), len(product.slabs[0])
    beats, ring = axpys(arch, size, length), product.groups == 1

    def words(depth: float) -> float:
        """Of a row's weights."""
        if density == 1:
            return depth * size / 4
        return (depth * density + math.pow(1 - density, depth)) * size / 2

    def counts(kind: tuple[int, int, int]) -> Counts:
        depth, batches, columns = kind
        rows, watch = result.each / batches, Stopwatch(arch, size)
        dest, vectors = packed(watch.work, 1, length), source.walk(0, range(depth), range(length))
        for _ in range(2):  # the second finds its shape already set
            watch.multiply(dest, Walk(watch.work, (1, depth), (depth, 1)), vectors)
            made = watch.lap()
        made = replace(made, multiplying=rows * made.multiplying)
        if density < 1:
            axpy = sum(each + 8 for each in beats)
            empty = (1 - density) ** depth * (length / (arch.lanes // 2) + 8)
            row = depth * density * axpy + empty + 5 * len(beats)
            spread = math.sqrt(rows * depth * density * (1 - density) * math.log(columns))
            made = replace(made, multiplying=rows * row, waiting=spread * axpy / 2)
        watch.command("weights", 0, 0)
        load = (watch.lap() + PACKET).across(columns) + Counts(moving=rows * words(depth))
        load += Counts(words=columns * rows * words(source.each / columns))
        adding = estimates.summing(arch, result, made + load, (rows, length), columns, ring)
        wave = Counts(waiting=HOP * (columns - 1) * (1 + ring))
        batch = (made.across(columns) + adding) * slabs + load
        return batch * batches + wave + SHAPE.across(columns)

    kinds = []
    for group, columns in product.order:
        batches = sum(1 for _ in result.batches(result.group(group), product.rows))
        kinds.append((source.most_held(source.group(group)), batches, len(columns)))
    total = estimates.critical(product.order, kinds, counts, source, kinds[0][1] * slabs).counts
    total += Counts(waiting=target.height)
    broadcast = total.words + 3 * target.width  # the last packet's own, and `settle`
    assert step.source.layout.tokens is not None
    tokens = target.wafer_samples(step.source.layout) * step.source.layout.tokens.shape[1]
    return Cost(
        total.terms("stream"), broadcast, multiply_adds=step.weights.size * density * tokens
    )
