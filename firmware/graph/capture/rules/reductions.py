"""Sums, extremes, moments and softmax."""

import math
from collections.abc import Sequence

from waferlab.firmware.graph.capture.rules.elementwise import power
from waferlab.firmware.graph.capture.rules.registry import Call, formulas, rule
from waferlab.firmware.graph.nodes import DType, Function
from waferlab.firmware.graph.terms import Axes, Term, concat

_LOWEST = -3.4028234663852886e38  # of f32


def _argmax(x: Term, dim: int | None = None, keepdim: bool = False) -> Term:
    if dim is None or not x.rank:
        return _argmax(x.reshape(-1), 0)
    count = x.shape[dim]
    # Counting down, so that the first of equal elements wins
    worth = x.positions(dim, 1).flip(dim)
    return (count - x.equals(x.max(dim)).where(worth, 1).max(dim)).to(DType.INT)


def _max(x: Term, dim: int | None = None, keepdim: bool = False) -> Term | tuple[Term, Term]:
    return x.max() if dim is None else (x.max(dim), _argmax(x, dim))


def _min(x: Term, dim: int | None = None, keepdim: bool = False) -> Term | tuple[Term, Term]:
    return -(-x).max() if dim is None else (-(-x).max(dim), _argmax(-x, dim))


def _topk(x: Term, k: int, dim: int, largest: bool, ordered: bool) -> tuple[Term, Term]:
    """Takes the largest that is left, k times."""
    count, signed = x.shape[dim], x if largest else -x
    worth = x.positions(dim, 1).flip(dim)  # and 0 for an element that is taken
    tops, places = [], []
    for _ in range(k):
        tops.append((worth > 0).where(signed, -math.inf).max(dim))
        first = signed.equals(tops[-1]).where(worth, 0).max(dim)
        places.append(count - first)
        worth = worth.equals(first).where(0, worth)
    values = concat([each.to(tops[0].dtype) for each in tops], dim)
    return values if largest else -values, concat(places, dim)


def _variance(
    x: Term, dim: Axes = None, correction: float | None = None, keepdim: bool = False
) -> Term:
    centred = x - x.mean(dim)
    degrees = x.count(dim) - (1 if correction is None else correction)
    return (centred * centred).sum(dim) / float(max(degrees, 0))


def _cumsum(x: Term, dim: int) -> Term:
    axis = x.axis(dim)
    pairs = x.unsqueeze(axis)
    reached = pairs.positions(axis + 1) < x.positions(axis, 1).unsqueeze(axis + 1)
    return reached.where(pairs, 0).sum(axis + 1)


def _cumprod(x: Term, dim: int) -> Term:
    """Each round doubles the number of factors in an element."""
    count, span = x.count(dim), 1
    while span < count:
        later = x.slice(dim, span, count - span) * x.slice(dim, 0, count - span)
        x, span = concat([x.slice(dim, 0, span).to(later.dtype), later], dim), 2 * span
    return x


@rule("prod", takes_empty=True)
def _prod(call: Call, x: Term | None, dim: int | None = None, keepdim: bool = False) -> Term:
    if x is None:
        return call.constant(1)
    x, dim = (x.reshape(-1), 0) if dim is None else (x, dim)
    while (count := x.count(dim)) > 1:
        half = count // 2
        pairs = x.slice(dim, 0, half) * x.slice(dim, half, half)
        x = concat([pairs, x.slice(dim, count - 1, 1).to(pairs.dtype)], dim) if count % 2 else pairs
    return x


def softmax(x: Term, dim: int, guarded: bool = False) -> Term:
    """If it is guarded, a row that is wholly masked gives zeros."""
    top = x.max(dim)
    powers = (x - (top.maximum(_LOWEST) if guarded else top)).exp()
    total = powers.sum(dim)
    return powers / (total.maximum(0.5) if guarded else total)


def softmax_backward(grad: Term, y: Term, dim: int, *_: object) -> Term:
    return y * (grad - (grad * y).sum(dim))


def _log_softmax(x: Term, dim: int, *_: object) -> Term:
    shifted = x - x.max(dim)
    return shifted - shifted.exp().sum(dim).log()


formulas(
    mean=lambda x, dim=None, keepdim=False: x.mean(dim),
    amax=lambda x, dim=None, keepdim=False: x.max(dim),
    amin=lambda x, dim=None, keepdim=False: -(-x).max(dim),
    max=_max,
    min=_min,
    topk=_topk,
    argmax=_argmax,
    argmin=lambda x, dim=None, keepdim=False: _argmax(-x, dim),
    any=lambda x, dim=None, keepdim=False: x.to(DType.BOOL).sum(dim) > 0,
    all=lambda x, dim=None, keepdim=False: ~(~x).sum(dim),
    var=_variance,
    std=lambda *given, **named: _variance(*given, **named).apply(Function.SQRT),
    var_mean=lambda x, dim=None, **named: (_variance(x, dim, **named), x.mean(dim)),
    cumsum=_cumsum,
    cumprod=_cumprod,
    _softmax=lambda x, dim, _: softmax(x, dim),
    _safe_softmax=lambda x, dim, dtype=None: softmax(x, dim, guarded=True),
    _softmax_backward_data=softmax_backward,
    _log_softmax=_log_softmax,
    _log_softmax_backward_data=lambda grad, y, dim, _: grad - y.exp() * grad.sum(dim),
)


@rule("sum", takes_empty=True)
def _sum(call: Call, x: Term | None, dim: Axes = None, keepdim: bool = False) -> Term:
    if x is None:
        return call.constant(0)
    return (x.to(DType.INT) if call.dtype is DType.INT and not x.is_whole else x).sum(dim)


@rule("linalg_vector_norm")
def _norm(
    call: Call, x: Term, order: float = 2, dim: Sequence[int] | None = None, keepdim: bool = False
) -> Term:
    if math.isinf(order):
        return abs(x).max(dim) if order > 0 else -(-abs(x)).max(dim)
    if not order:
        return x.to(DType.BOOL).sum(dim)
    return power(call, power(call, abs(x) if order % 2 else x, order).sum(dim), 1 / order)
