"""Padding, sliding windows and writes into part of a tensor, all as views and concatenations."""

import functools
import operator
from collections.abc import Sequence
from typing import NamedTuple

from waferlab.firmware.graph.nodes import Shape, row_major
from waferlab.firmware.graph.terms import Term, concat


class Window(NamedTuple):
    """How windows slide along one axis."""

    size: int
    stride: int = 1
    padding: int = 0  # before the first element. The padding after the last is whatever is needed
    dilation: int = 1

    @property
    def span(self) -> int:
        return (self.size - 1) * self.dilation + 1

    @property
    def overlaps(self) -> bool:
        return self.span > self.stride


def placed(term: Term, axis: int, start: int, length: int, fill: float = 0) -> Term:
    """An axis of that length on which the term begins at `start`. What sticks out is cut off."""
    axis = term.axis(axis)

    def filler(count: int) -> list[Term]:
        shape = *term.shape[:axis], count, *term.shape[axis + 1 :]
        return [term.full(shape, fill)] if count else []

    first, last = max(start, 0), min(start + term.shape[axis], length)
    if first >= last:
        return filler(length)[0]
    kept = term.slice(axis, first - start, last - first)
    return concat([*filler(first), kept, *filler(length - last)], axis)


def dilated(term: Term, axis: int, step: int) -> Term:
    """The term with `step - 1` zeros after each element of the axis."""
    axis = term.axis(axis)
    return _merged(placed(term.unsqueeze(axis + 1), axis + 1, 0, step), axis)


def unfolded(term: Term, windows: Sequence[Window], counts: Shape, fill: float = 0) -> Term:
    """[..., *lengths] as [..., *counts, *sizes]."""
    lead = term.rank - len(windows)
    for axis, (window, count) in enumerate(zip(windows, counts, strict=True), lead):
        length = (count - 1) * window.stride + window.span
        term = placed(term, axis, window.padding, length, fill)
    strides = row_major(term.shape)
    pairs = list(zip(windows, strides[lead:], strict=True))
    shape = *term.shape[:lead], *counts, *(each.size for each in windows)
    between = (window.stride * stride for window, stride in pairs)
    within = (window.dilation * stride for window, stride in pairs)
    return term.of(term.builder.view(term.node, shape, (*strides[:lead], *between, *within)))


def folded(term: Term, windows: Sequence[Window], lengths: Shape) -> Term:
    """The transpose of `unfolded`: each element is the sum of its copies in the windows."""
    lead = term.rank - 2 * len(windows)
    for axis, (window, length) in enumerate(zip(windows, lengths, strict=True), lead):
        term = dilated(term.moved(lead + len(windows), axis + 1), axis + 1, window.dilation)
        # Parts of one stride each do not overlap, so each is just a reshape
        parts = [
            placed(
                _merged(placed(term, axis + 1, -start, window.stride), axis),
                axis,
                start - window.padding,
                length,
            )
            for start in range(0, window.span, window.stride)
        ]
        term = functools.reduce(operator.add, parts)
    return term


def overwritten(flat: Term, values: Term, strides: Shape, offset: int) -> Term:
    """A flat term with the values in the places of a view of it, which are all different."""
    order = sorted(range(values.rank), key=lambda axis: -strides[axis])
    axes = [(values.shape[axis], strides[axis]) for axis in order if values.shape[axis] > 1]
    values = values.permute(*order).reshape(*(size for size, _ in axes))
    return _overwritten(flat, values, axes, offset)


def _overwritten(old: Term, values: Term, axes: list[tuple[int, int]], offset: int) -> Term:
    """Cuts the last axis into rows of the largest stride, and writes into those it reaches."""
    (count, stride), *inner = axes or [(1, 1)]
    *lead, length = old.shape
    if stride == 1:
        return _spliced(old, values.reshape(*lead, count), -1, offset)
    extent = 1 + sum((size - 1) * step for size, step in inner)
    shift = 0 if offset % stride + extent <= stride else -offset % stride
    first, within = divmod(offset + shift, stride)
    total = max(first + count, -(-(length + shift) // stride))
    rows = placed(old, -1, shift, total * stride).reshape(*lead, total, stride)
    new = _overwritten(rows.slice(-2, first, count), values, inner, within)
    return _spliced(rows, new, -2, first).reshape(*lead, -1).slice(-1, shift, length)


def _spliced(old: Term, new: Term, axis: int, start: int) -> Term:
    end = start + new.shape[axis]
    before = [old.slice(axis, 0, start)] if start else []
    after = [old.slice(axis, end, old.shape[axis] - end)] if end < old.shape[axis] else []
    return concat([*before, new, *after], axis)


def _merged(term: Term, axis: int) -> Term:
    return term.reshape(*term.shape[:axis], -1, *term.shape[axis + 2 :])
