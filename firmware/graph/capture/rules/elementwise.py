"""Arithmetic, comparisons and activations."""

import functools
import math
from collections.abc import Callable

from waferlab.firmware.errors import InputError
from waferlab.firmware.graph.capture.rules.registry import Call, formulas, rule
from waferlab.firmware.graph.nodes import DType, Function
from waferlab.firmware.graph.terms import Operand, Term

_SMALL = 1 / 32  # below this, a series is closer than exp(x) - 1 or log(1 + x)
_GELU_SCALE, _GELU_CUBIC = math.sqrt(2 / math.pi), 0.044715


def _plain(function: Function) -> Callable[..., Term]:
    return lambda x, *others: x.apply(function, *others)


def _pair(call: Call, x: Operand, y: Operand) -> tuple[Term, Term]:
    """PyTorch may pass a number in either place."""
    like = next((each for each in (x, y) if isinstance(each, Term)), None) or call.constant(0)
    return like.lift(x), like.lift(y)


def _floor(x: Term) -> Term:
    return x if x.is_whole else x.apply(Function.FLOOR)


def _sign(x: Term) -> Term:
    return (x > 0) - (x < 0)


def _round(x: Term, decimals: int = 0) -> Term:
    """A tie goes to the even number."""
    if decimals:
        return _round(x * 10.0**decimals) / 10.0**decimals
    below = _floor(x)
    odd = below - 2 * _floor(below * 0.5)
    return below + (x - below).equals(0.5).where(odd, x - below > 0.5)


def _floor_divide(x: Term, y: Operand) -> Term:
    """From the nearest quotient, so the last bit of a division cannot change it."""
    quotient = x.apply(Function.DIV, y) + 0.5
    nearest = quotient.floored() if x.is_whole and x.lift(y).is_whole else _floor(quotient)
    return nearest - ((x - nearest * y) * _sign(x.lift(y)) < 0)


def _truncated_divide(x: Term, y: Operand) -> Term:
    return _floor_divide(abs(x), abs(x.lift(y))) * _sign(x) * _sign(x.lift(y))


def _at_most(x: Term, y: Operand) -> Term:
    other = x.lift(y)
    return ~(other < x) if x.is_whole and other.is_whole else (x < other).maximum(x.equals(other))


def _clamp(x: Term, min: "Operand | None" = None, max: "Operand | None" = None) -> Term:
    x = x if min is None else x.maximum(min)
    return x if max is None else x.minimum(max)


def _truth(x: Term, y: Operand) -> tuple[Term, Term]:
    return x.to(DType.BOOL), x.lift(y).to(DType.BOOL)


def _comparing(function: Callable[[Term, Term], Term]) -> Callable[[Term, Operand], Term]:
    """A number is first rounded to the type of the halves that it is compared with."""

    def compare(x: Term, y: Operand) -> Term:
        rounds = x.dtype.is_half and not isinstance(y, Term)
        return function(x, x.lift(y).to(x.dtype) if rounds else x.lift(y))

    return compare


def _on_booleans(function: Callable[..., Term], x: Term, *others: Operand) -> Term:
    if any(x.lift(each).dtype is not DType.BOOL for each in (x, *others)):
        raise InputError("it takes only booleans")
    return function(x, *others)


_LOGIC: dict[str, Callable[..., Term]] = {
    "not": lambda x: ~x,
    "and": lambda x, y: Term.__mul__(*_truth(x, y)),
    "or": lambda x, y: Term.maximum(*_truth(x, y)),
    "xor": lambda x, y: ~Term.equals(*_truth(x, y)),
}
_SAME = "abs exp log tanh sigmoid erf sqrt rsqrt sin cos relu maximum"

formulas(**{name: _plain(Function(name)) for name in _SAME.split()})
formulas(**{f"logical_{name}": each for name, each in _LOGIC.items()})
formulas(**{f"bitwise_{name}": functools.partial(_on_booleans, x) for name, x in _LOGIC.items()})
formulas(
    neg=lambda x: -x,
    reciprocal=lambda x: 1 / x,
    floor=_floor,
    ceil=lambda x: -_floor(-x),
    trunc=lambda x: _sign(x) * _floor(abs(x)),
    round=_round,
    sign=_sign,
    sgn=_sign,
    floor_divide=_floor_divide,
    fmod=lambda x, y: x - _truncated_divide(x, y) * y,
    minimum=Term.minimum,
    clamp=_clamp,
    clamp_min=_clamp,
    clamp_max=lambda x, high: x.minimum(high),
    log2=lambda x: x.log() * (1 / math.log(2)),
    log10=lambda x: x.log() * (1 / math.log(10)),
    exp2=lambda x: (x * math.log(2)).exp(),
    log1p=lambda x: (abs(x) < _SMALL).where(
        x * (1 + x * (x * (1 / 3 - x / 4) - 0.5)), (1 + x).log()
    ),
    expm1=lambda x: (abs(x) < _SMALL).where(
        x * (1 + x * (0.5 + x * (1 / 6 + x / 24))), x.exp() - 1
    ),
    eq=_comparing(Term.equals),
    ne=_comparing(lambda x, y: ~x.equals(y)),
    lt=_comparing(lambda x, y: x < y),
    gt=_comparing(lambda x, y: y < x),
    le=_comparing(_at_most),
    ge=_comparing(lambda x, y: _at_most(y, x)),
    isnan=lambda x: ~x.equals(x),
    masked_fill=lambda x, mask, value: mask.where(x.lift(value).to(x.dtype), x),
    silu=lambda x: x * x.apply(Function.SIGMOID),
    leaky_relu=lambda x, slope=0.01: (x > 0).where(x, x * slope),
    leaky_relu_backward=lambda grad, x, slope, _: (x > 0).where(grad, grad * slope),
    threshold_backward=lambda grad, x, threshold: (x > threshold).where(grad, 0),
    tanh_backward=lambda grad, y: grad * (1 - y * y),
    sigmoid_backward=lambda grad, y: grad * (y - y * y),
)


@rule("add")
def _add(call: Call, x: Operand, y: Operand, alpha: float = 1) -> Term:
    x, y = _pair(call, x, y)
    return x + (y if alpha == 1 else y * alpha)


@rule("sub")
def _sub(call: Call, x: Operand, y: Operand, alpha: float = 1) -> Term:
    x, y = _pair(call, x, y)
    return x - (y if alpha == 1 else y * alpha)


@rule("rsub")
def _rsub(call: Call, x: Operand, y: Operand, alpha: float = 1) -> Term:
    return _sub(call, y, x, alpha)


@rule("mul")
def _mul(call: Call, x: Operand, y: Operand) -> Term:
    return Term.__mul__(*_pair(call, x, y))


@rule("div")
def _div(call: Call, x: Operand, y: Operand, rounding_mode: str | None = None) -> Term:
    x = _pair(call, x, y)[0]
    if rounding_mode:
        return _floor_divide(x, y) if rounding_mode == "floor" else _truncated_divide(x, y)
    return x / y


@rule("remainder")
def _remainder(call: Call, x: Operand, y: Operand) -> Term:
    x, y = _pair(call, x, y)
    return x - _floor_divide(x, y) * y


@rule("where")
def _where(call: Call, condition: Term, x: Operand, y: Operand) -> Term:
    return condition.where(*_pair(call, x, y))


@rule("pow")
def power(call: Call, x: Operand, exponent: Operand) -> Term:
    if isinstance(exponent, Term):
        if call.dtype is DType.INT:
            raise InputError("an integer's exponent must be a number, and not a tensor")
        if not isinstance(x, Term) and x > 0:
            return (exponent * math.log(x)).exp()
        x = exponent.lift(x)
        size = exponent.equals(0).where(1.0, (exponent * abs(x).log()).exp())
        odd = exponent - 2 * _floor(exponent * 0.5)
        sign = odd.equals(0).where(1.0, odd.equals(1).where(-1.0, math.nan))
        return (x < 0).where(sign * size, size)
    assert isinstance(x, Term)
    if exponent in (0.5, -0.5):
        return x.apply(Function.SQRT if exponent > 0 else Function.RSQRT)
    if exponent % 1:
        return (x.log() * exponent).exp()
    if exponent < 0:
        return 1 / power(call, x, -exponent)
    if exponent < 2:
        return x if exponent else x.lift(1)
    root = power(call, x, exponent // 2)
    return root * root * x if exponent % 2 else root * root


@rule("silu_backward")
def _silu_backward(_: Call, grad: Term, x: Term) -> Term:
    gate = x.apply(Function.SIGMOID)
    return grad * gate * (1 + x * (1 - gate))


def _gelu_gate(x: Term, approximate: str) -> Term:
    if approximate == "tanh":  # (1 + tanh(u)) / 2 is sigmoid(2u)
        inner = x * (x * x * (2 * _GELU_SCALE * _GELU_CUBIC) + 2 * _GELU_SCALE)
        return inner.apply(Function.SIGMOID)
    return (x * math.sqrt(0.5)).apply(Function.ERF) * 0.5 + 0.5


@rule("gelu")
def _gelu(_: Call, x: Term, approximate: str = "none") -> Term:
    return x * _gelu_gate(x, approximate)


@rule("gelu_backward")
def _gelu_backward(_: Call, grad: Term, x: Term, approximate: str = "none") -> Term:
    gate = _gelu_gate(x, approximate)
    if approximate == "tanh":
        slope = gate * (1 - gate) * (x * x * (6 * _GELU_SCALE * _GELU_CUBIC) + 2 * _GELU_SCALE)
    else:
        slope = (x * x * -0.5).exp() * (1 / math.sqrt(2 * math.pi))
    return grad * (gate + x * slope)
