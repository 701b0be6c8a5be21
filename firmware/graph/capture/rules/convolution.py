"""Convolutions, each as a view of windows times the weights."""

from collections.abc import Sequence

from waferlab.firmware.graph.capture.rules.products import product
from waferlab.firmware.graph.capture.rules.registry import Call, rule
from waferlab.firmware.graph.nodes import Shape
from waferlab.firmware.graph.terms import Term
from waferlab.firmware.graph.windows import Window, dilated, folded, unfolded


def windows_of(rank: int, *options: int | Sequence[int]) -> list[Window]:
    """From PyTorch's sizes, strides, padding and dilation. One number stands for every axis."""
    listed = [[each] if isinstance(each, int) else each for each in options]
    return [Window(*(each[axis % len(each)] for each in listed)) for axis in range(rank)]


def _rows(x: Term, groups: int, places: int) -> Term:
    """[batch, channel, *places, *window] as [group, token, feature]."""
    x = x.moved(1, 1 + places)
    return x.reshape(x.count(range(1 + places)), groups, -1).permute(1, 0, 2)


def _patches(x: Term, windows: Sequence[Window], counts: Shape, groups: int) -> Term:
    return _rows(unfolded(x, windows, counts), groups, len(windows))


def _images(rows: Term, batch: int, places: Shape, window: Shape = ()) -> Term:
    """The inverse of `_rows`."""
    return rows.permute(1, 0, 2).reshape(batch, *places, -1, *window).moved(1 + len(places), 1)


def _by_group(weight: Term, groups: int) -> Term:
    return weight.reshape(groups, weight.shape[0] // groups, -1)


def _convolved(
    x: Term, weight: Term, windows: Sequence[Window], counts: Shape, groups: int
) -> Term:
    rows = product(_patches(x, windows, counts, groups), _by_group(weight, groups).transposed)
    return _images(rows, x.shape[0], counts)


def _transposed(
    grad: Term, weight: Term, windows: Sequence[Window], lengths: Shape, groups: int
) -> Term:
    """The gradient of a convolution's input, which is also a transposed convolution."""
    batch, _, *counts = grad.shape
    if not any(each.overlaps for each in windows):
        rows = product(_rows(grad, groups, len(windows)), _by_group(weight, groups))
        return folded(_images(rows, batch, tuple(counts), weight.shape[2:]), windows, lengths)
    for axis, window in enumerate(windows, 2):
        grad, weight = dilated(grad, axis, window.stride), weight.flip(axis)
    swapped = weight.reshape(groups, -1, *weight.shape[1:]).moved(1, 2)
    back = [each._replace(stride=1, padding=each.span - 1 - each.padding) for each in windows]
    return _convolved(grad, swapped.reshape(-1, *swapped.shape[2:]), back, lengths, groups)


def _weight_gradient(grad: Term, x: Term, windows: Sequence[Window], groups: int) -> Term:
    patches = _patches(x, windows, grad.shape[2:], groups)
    return product(_rows(grad, groups, len(windows)).transposed, patches)


@rule("convolution")
def _convolution(
    call: Call,
    x: Term,
    weight: Term,
    bias: Term | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> Term:
    windows = windows_of(x.rank - 2, weight.shape[2:], stride, padding, dilation)
    result = (_transposed if transposed else _convolved)(x, weight, windows, call.shape[2:], groups)
    return result + bias.along(1, x.rank) if bias else result


@rule("convolution_backward")
def _convolution_backward(
    _: Call,
    grad: Term,
    x: Term,
    weight: Term,
    bias_sizes: object,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
    mask: Sequence[bool],
) -> tuple[Term | None, ...]:
    windows = windows_of(x.rank - 2, weight.shape[2:], stride, padding, dilation)
    coarse, fine = (x, grad) if transposed else (grad, x)
    to_bias = grad.sum([0, *range(2, x.rank)]) if mask[2] else None
    to_weight = _weight_gradient(coarse, fine, windows, groups) if mask[1] else None
    back = _convolved if transposed else _transposed
    return back(grad, weight, windows, x.shape[2:], groups) if mask[0] else None, to_weight, to_bias
