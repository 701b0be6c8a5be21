"""`Load`: each column's words pass all its PEs, and each PE keeps its own.

A line that all columns share, such as the tokens' labels, goes to the first and then along x.
"""

from collections.abc import Sequence

import numpy as np

from waferlab.firmware.graph.nodes import Array
from waferlab.firmware.graph.provenance import trace_matrix
from waferlab.firmware.graph.reference import HALVES
from waferlab.firmware.grid import Indices
from waferlab.firmware.wse.streaming.commands import Column
from waferlab.firmware.wse.streaming.firmware import Sink, Source
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Load
from waferlab.firmware.wse.streaming.steps.holdings import lines_held, rows_used
from waferlab.firmware.wse.streaming.steps.tally import TEE_HOP, TEE_PACE
from waferlab.firmware.wse.streaming.traffic import Cost, Encoded, Traffic

_COMMAND_WORDS, _TEE_WORDS = 4, 5  # of a column's packets


def encode(step: Load, target: Target) -> Encoded:
    result, layout = step.result, step.result.layout
    rows, alike = _extent(step, target)
    wafers = 1 if alike else target.wafers
    elements = target.elements(layout)[:wafers, :rows].reshape(wafers, rows, target.width, -1)
    elements = np.pad(elements, [(0, 0)] * 3 + [(0, 1)])  # an odd half has a word to itself
    headers, picks, footers = [], [], []
    row_words = _row_words(step, target).tolist()
    for x, words in enumerate(row_words):
        column = Column(target.arch)
        if words:
            column.command("load", result.address, words, rows)
        headers.append(column.words())
        column = Column(target.arch)
        if _is_shared(step):
            source, sink = Source.WEST if x else None, Sink.EAST if x < target.width - 1 else None
            column.tee(result.address, row_words[0], source, sink)
        footers.append(column.words())
        picks.append(elements[:, :, x, : words * 4 // result.element_bytes].reshape(wafers, -1))
    storage = HALVES.get(result.node.dtype, np.float32)

    def traffic(streamed: Sequence[Array]) -> list[Traffic]:
        values = np.ravel(streamed[0]).astype(storage, copy=False)
        columns = []
        for header, pick, footer in zip(headers, picks, footers, strict=True):
            parts = values[pick if pick.size else pick[:1]]
            words = [np.concatenate([header, each.view(np.uint32), footer]) for each in parts]
            columns.append(words * (target.wafers // len(words)))
        return [Traffic(each) for each in zip(*columns, strict=True)]

    return traffic


def cost(step: Load, target: Target) -> Cost:
    rows, alike = _extent(step, target)
    words = _row_words(step, target) * rows
    terms = {"load_words": float(words.max()), "load_hops": target.height}
    total = float(_COMMAND_WORDS * np.count_nonzero(words) + words.sum())
    passing = 0
    if _is_shared(step) and target.width > 1:
        terms["load_passing"] = TEE_HOP * target.width + TEE_PACE * float(words[0]) / rows
        passing = _TEE_WORDS * target.width
    return Cost(terms, passing + total * alike, own=total * (not alike))


def _is_shared(step: Load) -> bool:
    return step.result.layout.features is None and step.result.layout.tokens is not None


def _extent(step: Load, target: Target) -> tuple[int, bool]:
    """For how many rows there are words, and whether all wafers get the same.

    What is the same for every sample, such as a table of positions, is sent for one.
    """
    layout = step.result.layout
    if layout.tokens is None:
        return 1, True
    rows = rows_used(target, layout)
    features = np.zeros(1, np.intp) if layout.features is None else layout.features
    parts = trace_matrix(step.result.node, features, layout.tokens.ravel())
    samples = [each.columns.reshape(layout.tokens.shape) for each in parts or ()]
    if samples and all((each == each[0]).all() for each in samples):
        return min(rows, target.spread(layout).span), True
    return rows, not layout.batched


def _row_words(step: Load, target: Target) -> Indices:
    """What a PE of each column keeps of the stream."""
    layout = step.result.layout
    line_bytes = target.block(layout)[1] * step.result.element_bytes
    words: Indices = -(-lines_held(target, layout) * line_bytes // 4)
    return words * (np.arange(target.width) == 0) if _is_shared(step) else words
