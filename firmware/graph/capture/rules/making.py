"""New tensors, copies and casts."""

import numpy as np

from waferlab.firmware.graph.capture.rules.registry import Call, rule
from waferlab.firmware.graph.terms import Operand, Term

_EMPTY = "empty", "empty_like", "empty_strided", "empty_permuted", "new_empty", "new_empty_strided"


@rule("zeros", "zeros_like", "new_zeros", "zero", *_EMPTY, takes_empty=True)
def _zeros(call: Call, *_: object) -> Term:
    return call.constant(0)


@rule("ones", "ones_like", "new_ones", takes_empty=True)
def _ones(call: Call, *_: object) -> Term:
    return call.constant(1)


@rule("full", "full_like", "new_full", "fill", "scalar_tensor", takes_empty=True)
def _full(call: Call, *arguments: Operand) -> Term:
    value = arguments[-1]
    return value if isinstance(value, Term) else call.constant(value)


@rule("arange")
def _arange(call: Call, *arguments: float) -> Term:
    start = arguments[0] if len(arguments) > 1 else 0
    step = arguments[2] if len(arguments) > 2 else 1
    return call.constant(start + step * np.arange(call.shape[0]))


@rule("linspace")
def _linspace(call: Call, start: Operand, end: Operand, steps: int) -> Term:
    if isinstance(start, Term) or isinstance(end, Term):
        return call.constant(np.linspace(0, 1, steps)) * (end - start) + start
    return call.constant(np.linspace(start, end, steps))


@rule("clone", "_to_copy")
def _converted(call: Call, x: Term) -> Term:
    return x.to(call.dtype)


@rule("copy")
def _copy(call: Call, _: Term, source: Operand, non_blocking: bool = False) -> Term:
    return source.to(call.dtype) if isinstance(source, Term) else call.constant(source)
