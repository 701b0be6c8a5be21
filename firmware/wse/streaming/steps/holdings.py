"""How much of a block each column and each row holds."""

import numpy as np

from waferlab.firmware.grid import Indices
from waferlab.firmware.wse.streaming.layout import Layout, Target
from waferlab.firmware.wse.streaming.traffic import Traffic


def lines_held(target: Target, layout: Layout) -> Indices:
    """The lines of each column that are not holes."""
    if layout.features is None:
        return np.ones(target.width, np.intp)
    return np.diff(target.bounds(len(layout.features)))


def lines_sent(target: Target, layout: Layout) -> Indices:
    """The lines that each column sends to MemoryX. Of those with copies, only the first sends."""
    return np.diff(target.bounds(1 if layout.features is None else len(layout.features)))


def samples_held(target: Target, layout: Layout, wafer: int) -> int:
    """The last wafers may have fewer than the rest, or none."""
    assert layout.tokens is not None
    each = target.wafer_samples(layout)
    return max(0, min(each, len(layout.tokens) - wafer * each * layout.batched))


def places_held(target: Target, layout: Layout, wafer: int = 0) -> Indices:
    """The tokens in a line of each row. The first row of the first wafer has most."""
    if layout.tokens is None:
        return np.ones(target.height, np.intp)
    spread, positions = target.spread(layout), layout.tokens.shape[1]
    own = samples_held(target, layout, wafer)
    sample, part = np.divmod(np.arange(target.height), spread.span)
    whole = np.clip(own - sample * spread.samples, 0, spread.samples)
    held: Indices = whole * np.clip(positions - part * spread.positions, 0, spread.positions)
    return held


def rows_used(target: Target, layout: Layout) -> int:
    """The number of rows that matter. Those below them have only holes or copies."""
    return 1 if layout.tokens is None else int(places_held(target, layout).nonzero()[0][-1]) + 1


def with_silent_wafers(target: Target, sending: list[Traffic]) -> list[Traffic]:
    """Adds empty traffic for the remaining wafers, which have only copies."""
    silent = Traffic([np.zeros(0, np.uint32)] * target.width, [np.zeros(0, np.intp)] * target.width)
    return sending + [silent] * (target.wafers - len(sending))
