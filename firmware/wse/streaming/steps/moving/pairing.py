"""Pairing each place of a move's result with the nearest place that has its element."""

from typing import NamedTuple

import numpy as np

from waferlab.firmware.graph.provenance import Part, trace_back, trace_matrix
from waferlab.firmware.grid import Indices
from waferlab.firmware.problems.shapes import round_up
from waferlab.firmware.wse.streaming.layout import HOLE, Layout, Target
from waferlab.firmware.wse.streaming.plan import Move
from waferlab.firmware.wse.streaming.steps.holdings import places_held, rows_used


class Pairs(NamedTuple):
    """The pairs of one band of rows, which the bands below it repeat.

    A PE's number is y * width + x, and an offset counts elements from the start of a buffer.
    """

    band: int
    rows: int  # of all the bands
    run: int  # places of the result that follow each other in a pair
    to_pe: Indices
    to_offset: Indices
    source: Indices  # which of the step's
    from_pe: Indices
    from_offset: Indices


def pair_lines(step: Move, target: Target) -> Pairs | None:
    """None unless each line of the result is a line of the same row, or one element repeated."""
    layout = step.result.layout
    features = target.feature_offsets(layout)
    to_pe, to_line = np.nonzero(features != HOLE)
    tokens = np.zeros(1, np.intp) if layout.tokens is None else layout.tokens.ravel()
    nodes = [each.node for each in step.sources]
    parts = trace_matrix(step.result.node, features[to_pe, to_line], tokens, nodes)
    if parts is None:
        return None
    found = np.empty((3, len(to_pe)), np.intp)
    for part in parts:
        if (lines := _find_lines(step, target, part, to_pe[part.at])) is None:
            return None
        found[:, part.at] = lines
    pitch = target.block(layout)[1]
    return Pairs(1, target.height, pitch, to_pe, to_line * pitch, *found)


def pair_elements(step: Move, target: Target) -> list[Pairs]:
    """For each wafer, or just one if that serves for all. Holes are written if that helps."""
    layout = step.result.layout
    batched = any(each.layout.batched for each in (step.result, *step.sources))
    wanted = target.elements(layout)[: target.wafers if batched else 1]
    held = [target.elements(each.layout) for each in step.sources]
    origins = np.stack(
        [
            _find_elements(step, each, [own[wafer] for own in held])
            for wafer, each in enumerate(wanted)
        ],
        axis=1,
    )
    if shared := _shared(origins, target, layout):
        return [shared]
    apart = [_shared(each, target, layout) for each in np.split(origins, len(wanted), axis=1)]
    return [each for each in apart if each]


def _find_lines(step: Move, target: Target, part: Part, to_x: Indices) -> Indices | None:
    """The source, the column and the offset of each line."""
    for number, source in enumerate(step.sources):
        layout = source.layout
        if source.node is not part.node or not _in_step(target, layout, step.result.layout):
            continue
        shift = part.columns - (0 if layout.tokens is None else layout.tokens.ravel())
        if (shift != shift[0]).any():
            continue
        features = target.feature_offsets(layout)
        x, line = np.nonzero(features != HOLE)
        at = _nearest(features[x, line], x, part.rows + shift[0], to_x, target.width)
        if at is not None:
            return np.stack([np.full_like(at, number), x[at], line[at] * target.block(layout)[1]])
    return None


def _in_step(target: Target, source: Layout, result: Layout) -> bool:
    """Whether the source has a copy for every token, or its n-th token where the result has."""
    if source.tokens is None or result.tokens is None:
        return source.tokens is None
    return (
        source.tokens.size == result.tokens.size
        and (source.batched == result.batched or target.wafers == 1)
        and np.array_equal(places_held(target, source), places_held(target, result))
    )


def _find_elements(step: Move, wanted: Indices, held: list[Indices]) -> Indices:
    """As [4, y, x, offset]: which source, how far south, at what x and at what offset."""
    height, width = wanted.shape[:2]
    origins = np.full((4, height, width, wanted[0, 0].size), HOLE)
    nodes = [each.node for each in step.sources]
    starts = np.cumsum([0, *(each.size for each in nodes)])  # so all elements have one numbering
    lists = []
    for number, elements in enumerate(held):
        pe, offset, element = _listed(elements)
        first = starts[nodes.index(nodes[number])]
        lists.append(np.stack([np.full_like(pe, number), pe, offset, first + element]))
    source, from_pe, from_offset, keys = np.concatenate(lists, axis=1)
    to_pe, to_offset, element = _listed(wanted)
    if len(element):
        which, element = trace_back(step.result.node, element, nodes)
        at = _nearest(keys, from_pe, starts[which] + element, to_pe, width)
        assert at is not None, f"the sources lack elements of {step.result.node}"
        (y, x), (from_y, from_x) = np.divmod(to_pe, width), np.divmod(from_pe[at], width)
        origins[:, y, x, to_offset] = source[at], from_y - y, from_x, from_offset[at]
    return origins


def _listed(elements: Indices) -> tuple[Indices, Indices, Indices]:
    """The PE, the offset and the element of each place that is no hole."""
    blocks = elements.reshape(-1, elements[0, 0].size)
    pe, offset = np.nonzero(blocks != HOLE)
    return pe, offset, blocks[pe, offset]


def _nearest(
    held: Indices, holders: Indices, wanted: Indices, takers: Indices, width: int
) -> Indices | None:
    """For each wanted key, the index of a copy, in the taker's own row if that has one."""
    pes = max(holders.max(), takers.max()) + 1
    order = np.argsort(keys := held * pes + holders, kind="stable")
    after = np.searchsorted(keys[order], wanted * pes + takers)
    either = order.take([after, after - 1], mode="clip")
    (y, x), (to_y, to_x) = np.divmod(holders[either], width), np.divmod(takers, width)
    distance = np.where(held[either] == wanted, abs(y - to_y) * width + abs(x - to_x), np.inf)
    at: Indices = np.where(distance[0] <= distance[1], either[0], either[1])
    return at if (held[at] == wanted).all() else None


def _shared(origins: Indices, target: Target, layout: Layout) -> Pairs | None:
    """The narrowest band that every band of these wafers agrees with, wherever it has no hole."""
    span = 1 if layout.tokens is None else target.spread(layout).span
    used = target.height if layout.tokens is None else rows_used(target, layout)
    for band in sorted({1, span, target.height}):
        rows = round_up(used, band)
        bands = origins[:, :, :rows].reshape(4, -1, band, *origins.shape[3:])
        filled = bands[0] != HOLE
        model = np.take_along_axis(bands, filled.argmax(0)[None, None], axis=1)
        if not ((bands == model) | ~filled).all():
            continue
        y, x, offset = np.nonzero(filled.any(0))
        source, south, from_x, from_offset = model[:, 0, y, x, offset]
        if ((y + south >= 0) & (y + south < band)).all():
            to_pe, from_pe = y * target.width + x, (y + south) * target.width + from_x
            return Pairs(band, rows, 1, to_pe, offset, source, from_pe, from_offset)
    return None
