"""Linear interpolation, as a product with a constant matrix for each axis."""

from collections.abc import Sequence

import numpy as np

from waferlab.firmware.graph.capture.rules.registry import Call, rule
from waferlab.firmware.graph.terms import Term


def _shares(call: Call, old: int, new: int, align_corners: bool, scale: float | None) -> Term:
    """Of each old element in each new one."""
    if align_corners:
        places = np.linspace(0, old - 1, new)
    else:
        step = 1 / scale if scale and new != old else old / new
        places = np.clip((np.arange(new) + 0.5) * step - 0.5, 0, old - 1)
    return call.constant(np.maximum(1 - abs(np.arange(old)[:, None] - places), 0))


def _along(x: Term, axis: int, matrix: Term) -> Term:
    lines = x.to(matrix.dtype).moved(axis, -1)
    product = lines.reshape(-1, lines.shape[-1]) @ matrix
    return product.reshape(*lines.shape[:-1], -1).moved(-1, axis)


@rule("upsample_linear1d", "upsample_bilinear2d")
def _linear(call: Call, x: Term, size: Sequence[int], align: bool, *scales: float | None) -> Term:
    for axis, scale in enumerate(scales, 2):
        x = _along(x, axis, _shares(call, x.shape[axis], call.shape[axis], align, scale))
    return x


@rule("upsample_linear1d_backward", "upsample_bilinear2d_backward")
def _linear_backward(
    call: Call,
    grad: Term,
    size: Sequence[int],
    shape: Sequence[int],
    align: bool,
    *scales: float | None,
) -> Term:
    for axis, scale in enumerate(scales, 2):
        shares = _shares(call, shape[axis], grad.shape[axis], align, scale)
        grad = _along(grad, axis, shares.transposed)
    return grad
