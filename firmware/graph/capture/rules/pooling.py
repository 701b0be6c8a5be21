"""Pooling over the last two axes. PyTorch gives one axis a second of its own."""

import functools
import math
import operator
from collections.abc import Sequence

import numpy as np

from waferlab.firmware.errors import InputError
from waferlab.firmware.graph.capture.rules.convolution import windows_of
from waferlab.firmware.graph.capture.rules.registry import Call, rule
from waferlab.firmware.graph.nodes import Shape
from waferlab.firmware.graph.terms import Operand, Term, concat, constant
from waferlab.firmware.graph.windows import Window, folded, placed, unfolded

Sizes = Sequence[int]
_WINDOW = -2, -1


def _windows(
    size: Sizes, stride: Sizes = (), padding: Sizes = (0,), dilation: Sizes = (1,)
) -> list[Window]:
    return windows_of(2, size, stride or size, padding, dilation)


def _countdown(x: Term, windows: list[Window]) -> Term:
    """A number for each place of a window, which is largest for the first."""
    height, width = (each.size for each in windows)
    return x.arange(height * width, 1).flip(0).reshape(height, width)


def _places(x: Term, windows: list[Window], counts: Shape) -> Term:
    """Each window's elements' indices in the image, or -1 in the padding."""
    image = x.arange(x.count(_WINDOW)).reshape(*x.shape[-2:])
    return unfolded(image, windows, counts, -1)


def _max_pool(call: Call, x: Term, windows: list[Window]) -> tuple[Term, Term]:
    counts = call.shape[-2:]
    seen = unfolded(x, windows, counts, -math.inf)
    top = seen.max(_WINDOW)
    marks = seen.equals(top).where(_countdown(x, windows), 0)
    first = marks.max(_WINDOW)
    is_first = first.equals(_countdown(x, windows))
    indices = is_first.where(_places(x, windows, counts), 0).max(_WINDOW).reshape(*call.shape)
    call.saved[indices.node] = first  # so the backward pass needs no table of the image's size
    return top, indices


def _max_pool_backward(call: Call, grad: Term, windows: list[Window], indices: Term) -> Term:
    is_first = call.saved[indices.node].equals(_countdown(grad, windows))
    spread = is_first.where(grad.reshape(*grad.shape, 1, 1), grad.full((), 0))
    return folded(spread, windows, call.shape[-2:])


@rule("max_pool2d_with_indices")
def _max(call: Call, x: Term, *options: Sizes) -> tuple[Term, Term]:
    return _max_pool(call, x, _windows(*options[:4]))


@rule("max_pool2d_with_indices_backward")
def _max_backward(
    call: Call,
    grad: Term,
    x: Term,
    size: Sizes,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    ceil_mode: bool,
    indices: Term,
) -> Term:
    return _max_pool_backward(call, grad, _windows(size, stride, padding, dilation), indices)


def _adaptive_windows(lengths: Shape, counts: Shape) -> list[Window] | None:
    pairs = [divmod(length, count) for length, count in zip(lengths[-2:], counts[-2:], strict=True)]
    return None if any(rest for _, rest in pairs) else [Window(size, size) for size, _ in pairs]


@rule("adaptive_max_pool2d")
def _adaptive_max(call: Call, x: Term, size: Sizes) -> tuple[Term, Term]:
    if not (windows := _adaptive_windows(x.shape, call.shape)):
        raise InputError("the output's size must divide the input's")
    return _max_pool(call, x, windows)


@rule("adaptive_max_pool2d_backward")
def _adaptive_max_backward(call: Call, grad: Term, x: Term, indices: Term) -> Term:
    windows = _adaptive_windows(x.shape, grad.shape)
    assert windows
    return _max_pool_backward(call, grad, windows, indices)


def _divisors(
    x: Term, windows: list[Window], counts: Shape, include_padding: bool, given: int | None
) -> Operand:
    """How many elements each window counts."""
    sides = []
    for window, count, length in zip(windows, counts, x.shape[-2:], strict=True):
        margin = window.padding * include_padding
        starts = np.arange(count) * window.stride - window.padding
        sides.append(
            np.minimum(starts + window.size, length + margin) - np.maximum(starts, -margin)
        )
    table = np.outer(*sides)
    if given or table.min() == table.max():
        return float(given or table.min())
    return constant(x.builder, table)


@rule("avg_pool2d")
def _average(
    call: Call,
    x: Term,
    size: Sizes,
    stride: Sizes = (),
    padding: Sizes = (0,),
    ceil_mode: bool = False,
    include_padding: bool = True,
    divisor: int | None = None,
) -> Term:
    windows, counts = _windows(size, stride, padding), call.shape[-2:]
    totals = unfolded(x, windows, counts).sum(_WINDOW).reshape(*call.shape)
    return totals / _divisors(x, windows, counts, include_padding, divisor)


@rule("avg_pool2d_backward")
def _average_backward(
    _: Call,
    grad: Term,
    x: Term,
    size: Sizes,
    stride: Sizes,
    padding: Sizes,
    ceil_mode: bool,
    include_padding: bool,
    divisor: int | None,
) -> Term:
    windows = _windows(size, stride, padding)
    shares = grad / _divisors(x, windows, grad.shape[-2:], include_padding, divisor)
    spread = shares.reshape(*grad.shape, 1, 1).broadcast(
        (*grad.shape, *(each.size for each in windows))
    )
    return folded(spread, windows, x.shape[-2:])


def _spans(length: int, count: int) -> list[tuple[int, int]]:
    """The start and the size of each window of adaptive pooling."""
    starts = [each * length // count for each in range(count)]
    return [(start, -(-(at + 1) * length // count) - start) for at, start in enumerate(starts)]


@rule("_adaptive_avg_pool2d")
def _adaptive_average(call: Call, x: Term, size: Sizes) -> Term:
    if windows := _adaptive_windows(x.shape, call.shape):
        return _average(call, x, [each.size for each in windows])
    for axis in _WINDOW:
        spans = _spans(x.shape[axis], call.shape[axis])
        x = concat([x.slice(axis, *each).mean(axis) for each in spans], axis)
    return x


@rule("_adaptive_avg_pool2d_backward")
def _adaptive_average_backward(call: Call, grad: Term, x: Term) -> Term:
    if windows := _adaptive_windows(x.shape, grad.shape):
        sizes = [each.size for each in windows]
        return _average_backward(call, grad, x, sizes, (), (0,), False, True, None)
    for axis in _WINDOW:
        parts = []
        for at, (start, size) in enumerate(_spans(x.shape[axis], grad.shape[axis])):
            share = (grad.slice(axis, at, 1) / float(size)).slice(axis, 0, size, 0)
            parts.append(placed(share, axis, start, x.shape[axis]))
        grad = functools.reduce(operator.add, parts)
    return grad
