"""Operations that only rearrange elements. PyTorch's views need no rule."""

import functools
from collections.abc import Sequence

from waferlab.firmware.errors import InputError
from waferlab.firmware.graph.capture.rules.registry import Call, formulas, rule
from waferlab.firmware.graph.terms import Term, concat
from waferlab.firmware.graph.windows import Window, dilated, folded, placed


@rule("cat", takes_empty=True)
def _cat(call: Call, parts: Sequence[Term | None], dim: int = 0) -> Term:
    return concat([each.to(call.dtype) for each in parts if each], dim)


@rule("stack")
def _stack(call: Call, parts: Sequence[Term], dim: int = 0) -> Term:
    return _cat(call, [each.unsqueeze(dim) for each in parts], dim)


@rule("constant_pad_nd")
def _pad(call: Call, x: Term, pad: Sequence[int], value: float = 0) -> Term:
    for back, before in enumerate(pad[::2], 1):
        x = placed(x, -back, before, call.shape[-back], value)
    return x


def _margins(length: int, before: int, after: int, mirrored: bool) -> list[tuple[int, int, int]]:
    """The slices that make up a padded axis, each as its start, its count and its step."""
    if min(before, after) < 0:
        raise InputError("only constant padding may be negative")
    step = -mirrored
    parts = (before * mirrored, before, step), (0, length, 1), (length - 1 + step, after, step)
    return [each for each in parts if each[1]]


def _extend(mirrored: bool, x: Term, pad: Sequence[int]) -> Term:
    for back, sides in enumerate(zip(pad[::2], pad[1::2], strict=True), 1):
        parts = _margins(x.shape[-back], *sides, mirrored)
        x = concat([x.slice(-back, *each) for each in parts], -back)
    return x


def _extend_backward(mirrored: bool, grad: Term, x: Term, pad: Sequence[int]) -> Term:
    for back, sides in enumerate(zip(pad[::2], pad[1::2], strict=True), 1):
        length, taken, total = x.shape[-back], 0, grad.full((), 0)
        for start, count, step in _margins(length, *sides, mirrored):
            part = grad.slice(-back, taken, count)
            if step < 0:
                part, start = part.flip(-back), start - count + 1
            total += placed(part if step else part.sum(-back), -back, start, length)
            taken += count
        grad = total
    return grad


formulas(
    **{
        f"{kind}_pad{rank}d{suffix}": functools.partial(function, kind == "reflection")
        for kind in ("reflection", "replication")
        for rank in (1, 2)
        for suffix, function in (("", _extend), ("_backward", _extend_backward))
    }
)


@rule("flip")
def _flip(_: Call, x: Term, dims: Sequence[int]) -> Term:
    for axis in dims if x.rank else ():
        x = x.flip(axis)
    return x


@rule("roll")
def _roll(_: Call, x: Term, shifts: Sequence[int], dims: Sequence[int] = ()) -> Term:
    x = x if dims else x.reshape(-1)
    for shift, axis in zip(shifts, dims or [0], strict=True):
        if count := shift % x.shape[axis]:
            rest = x.shape[axis] - count
            x = concat([x.slice(axis, rest, count), x.slice(axis, 0, rest)], axis)
    return x


@rule("repeat")
def _repeat(_: Call, x: Term, repeats: Sequence[int]) -> Term:
    sizes = (1,) * (len(repeats) - x.rank) + x.shape
    spaced = x.reshape(*(each for size in sizes for each in (1, size)))
    return spaced.broadcast([each for pair in zip(repeats, sizes, strict=True) for each in pair])


@rule("slice_backward", takes_empty=True)
def _slice_backward(
    call: Call, grad: Term | None, shape: Sequence[int], dim: int, start: int, end: int, step: int
) -> Term:
    if grad is None:
        return call.constant(0)
    first = slice(start, end).indices(shape[dim])[0]
    return placed(dilated(grad, dim, step), dim, first, shape[dim])


@rule("select_backward")
def _select_backward(_: Call, grad: Term, shape: Sequence[int], dim: int, index: int) -> Term:
    return placed(grad.unsqueeze(dim), dim, index % shape[dim], shape[dim])


@rule("unfold_backward")
def _unfold_backward(
    _: Call, grad: Term, shape: Sequence[int], dim: int, size: int, step: int
) -> Term:
    dim %= len(shape)
    return folded(grad.moved(dim, -2), [Window(size, step)], (shape[dim],)).moved(-1, dim)


def _enlarged(small: Sequence[int], large: Sequence[int]) -> list[int]:
    """The large shape, with each axis split into the small one's and a factor."""
    pairs = list(zip(small, large, strict=True))
    if any(big % little for little, big in pairs):
        raise InputError("it can enlarge only by whole factors")
    return [each for little, big in pairs for each in (little, big // little)]


@rule("upsample_nearest1d", "upsample_nearest2d")
def _upsample(call: Call, x: Term, *_: object) -> Term:
    return x.reshape(*_enlarged(x.shape, x.shape)).broadcast(_enlarged(x.shape, call.shape))


@rule("upsample_nearest1d_backward", "upsample_nearest2d_backward")
def _upsample_backward(call: Call, grad: Term, *_: object) -> Term:
    return grad.reshape(*_enlarged(call.shape, grad.shape)).sum(range(1, 2 * grad.rank, 2))


def lower_triangle(x: Term, diagonal: int = 0) -> Term:
    """Whether each element of the last two axes is on or below that diagonal."""
    return x.positions(-1) < x.positions(-2, diagonal + 1)


formulas(
    tril=lambda x, diagonal=0: lower_triangle(x, diagonal).where(x, x.full((), 0)),
    triu=lambda x, diagonal=0: lower_triangle(x, diagonal - 1).where(x.full((), 0), x),
)
