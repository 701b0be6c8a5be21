"""`Load`: each column's words pass all its PEs, and each PE keeps its own."""

from collections.abc import Sequence

import numpy as np

from waferlab.firmware.graph.nodes import Array
from waferlab.firmware.graph.reference import HALVES
from waferlab.firmware.grid import Indices
from waferlab.firmware.wse.streaming.commands import Column
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Load
from waferlab.firmware.wse.streaming.steps.holdings import lines_held, rows_used
from waferlab.firmware.wse.streaming.traffic import Cost, Encoded, Traffic

_COMMAND_WORDS = 4  # of a column's packet


def encode(step: Load, target: Target) -> Encoded:
    result, layout = step.result, step.result.layout
    rows, wafers = rows_used(target, layout), target.wafers if layout.batched else 1
    elements = target.elements(layout)[:wafers, :rows].reshape(wafers, rows, target.width, -1)
    elements = np.pad(elements, [(0, 0)] * 3 + [(0, 1)])  # an odd half has a word to itself
    headers, picks = [], []
    for x, words in enumerate(_row_words(step, target).tolist()):
        column = Column(target.arch)
        if words:
            column.command("load", result.address, words, rows)
        headers.append(column.words())
        picks.append(elements[:, :, x, : words * 4 // result.element_bytes].reshape(wafers, -1))
    storage = HALVES.get(result.node.dtype, np.float32)

    def traffic(streamed: Sequence[Array]) -> list[Traffic]:
        values = np.ravel(streamed[0]).astype(storage, copy=False)
        own = [
            Traffic(
                [
                    np.concatenate([header, values[pick[wafer]].view(np.uint32)])
                    for header, pick in zip(headers, picks, strict=True)
                ]
            )
            for wafer in range(wafers)
        ]
        return own * (target.wafers // wafers)

    return traffic


def cost(step: Load, target: Target, density: float = 1) -> Cost:
    words = _row_words(step, target) * rows_used(target, step.result.layout)
    terms = {"load": 1, "load_words": float(words.max()), "load_hops": target.height}
    commands, data = _COMMAND_WORDS * np.count_nonzero(words), float(words.sum())
    if step.result.layout.batched:
        return Cost(terms, broadcast=0, own=commands + data)
    return Cost(terms, broadcast=commands + data)


def _row_words(step: Load, target: Target) -> Indices:
    """What a PE of each column keeps."""
    layout = step.result.layout
    line_bytes = target.block(layout)[1] * step.result.element_bytes
    return -(-lines_held(target, layout) * line_bytes // 4)
