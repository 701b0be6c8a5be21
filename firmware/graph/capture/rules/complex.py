"""The few operations on complex numbers that RoPE needs. Each number is a last axis of two."""

from waferlab.firmware.errors import InputError
from waferlab.firmware.graph.capture.rules.registry import Call, Rule
from waferlab.firmware.graph.nodes import Function
from waferlab.firmware.graph.terms import Term, concat


def _parts(x: Term) -> tuple[Term, Term]:
    return x.slice(-1, 0, 1), x.slice(-1, 1, 1)


def _mul(_: Call, x: Term, y: Term) -> Term:
    (a, b), (c, d) = _parts(x), _parts(y)
    return concat([a * c - b * d, a * d + b * c], -1)


def _conjugate(_: Call, x: Term) -> Term:
    real, imaginary = _parts(x)
    return concat([real, -imaginary], -1)


def _polar(_: Call, radius: Term, angle: Term) -> Term:
    parts = (radius * angle.apply(each) for each in (Function.COS, Function.SIN))
    return concat([each.unsqueeze(-1) for each in parts], -1)


def _copy(call: Call, x: Term) -> Term:
    if not call.results[0].dtype.is_complex:
        raise InputError("a complex tensor cannot be cast to a real type")
    return x


COMPLEX_RULES: dict[str, Rule] = {
    "mul": _mul,
    "_conj": _conjugate,
    "polar": _polar,
    "clone": _copy,
    "_to_copy": _copy,
}
