"""Operands biased to the corners of each Zfinx and Zhinx instruction."""

import numpy as np

from tests.hdl.lib.floating.cases import decode, fma_operands, mix, nudged, operands, patterns
from tests.support.tensor_oracle import cases
from waferlab.firmware.floats import F16, F32
from waferlab.firmware.wse.operations import TENSOR_OPERATIONS

FORMATS = {"s": F32, "h": F16}


def _tensor_cases(rng, name, count):
    operation = next(each for each in TENSOR_OPERATIONS if each.name == name)
    return cases(operation, F16, rng, count)


def quotient_operands(rng, fmt, count):
    """Half the dividends put the quotient on a corner, or just off it."""
    a, b, quotient = (operands(rng, fmt, count) for _ in range(3))
    with np.errstate(invalid="ignore"):
        return mix(rng, a, nudged(rng, fmt, decode(fmt, b) * decode(fmt, quotient))), b


def root_operands(rng, fmt, count):
    """Many are squares, or next to one."""
    a = operands(rng, fmt, count)
    return (mix(rng, a, a & ~fmt.sign, nudged(rng, fmt, decode(fmt, a) ** 2)),)


def _conversion_operands(rng, target, source, count):
    if source not in FORMATS:
        bits = patterns(rng, 32, count) >> mix(rng, 0, rng.integers(20, size=count))
        return mix(rng, bits, -bits % 2**32)
    if target in FORMATS:
        return _tensor_cases(rng, f"f{source}2{target}", count)[1]
    small = _tensor_cases(rng, f"f{source}2xp16", count)[1]
    limits = mix(rng, np.full(count, 2.0**31), -(2.0**31), 2.0**32)
    fmt = FORMATS[source]
    return mix(rng, small, small, operands(rng, fmt, count, near=limits), nudged(rng, fmt, limits))


def sources(rng, name, count):
    """The registers of the instruction `name`, and perhaps more. A lone f16 takes every value, if
    `count` is large enough."""
    operation, *kinds = name.split(".")
    if operation in ("fsqrt", "fcvt") and kinds[-1] == "h" and count >= 1 << 16:
        return [np.arange(1 << 16)]
    if operation == "fcvt":
        return [_conversion_operands(rng, *kinds, count)]
    fmt = FORMATS[kinds[0]]
    if operation in ("fdiv", "fsqrt"):
        return (quotient_operands if operation == "fdiv" else root_operands)(rng, fmt, count)
    if operation in ("fmul", "fmadd", "fmsub", "fnmadd", "fnmsub"):
        a, b, c = fma_operands(rng, [fmt] * 4, count)
        return a, b, c ^ fmt.sign * operation.endswith("sub")  # so that it still cancels
    return _tensor_cases(rng, f"fadd{kinds[0]}", count)
