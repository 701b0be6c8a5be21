"""Zfinx and Zhinx on register values, computed by SoftFloat."""

import math

import softfloatpy as soft

from waferlab.firmware.floats import F16, F32
from waferlab.firmware.riscv.rv32 import Rounding

_FORMATS = {"s": F32, "h": F16}
_TYPES = {"s": soft.Float32, "h": soft.Float16, "w": soft.Int32, "wu": soft.UInt32}
_PREFIXES = {"s": "f32", "h": "f16", "w": "i32", "wu": "ui32"}
_LIMITS = {"w": (0x8000_0000, 0x7FFF_FFFF), "wu": (0, 0xFFFF_FFFF)}
_MODES = {
    Rounding.RNE: soft.RoundingMode.NEAR_EVEN,
    Rounding.RTZ: soft.RoundingMode.MIN_MAG,
    Rounding.RDN: soft.RoundingMode.MIN,
    Rounding.RUP: soft.RoundingMode.MAX,
    Rounding.RMM: soft.RoundingMode.NEAR_MAX_MAG,
    Rounding.DYN: soft.RoundingMode.NEAR_EVEN,
}
_NEGATES = {"fmadd": (0, 0), "fmsub": (0, 1), "fnmsub": (1, 0), "fnmadd": (1, 1)}


def float_result(name, sources, rounding):
    """What the instruction `name` writes to rd."""
    operation, *kinds = name.split(".")
    soft.set_rounding_mode(_MODES[rounding])
    try:
        if operation == "fcvt":
            return _convert(*kinds, sources[0])
        return _compute(operation, kinds[0], sources)
    finally:
        soft.set_rounding_mode(soft.RoundingMode.NEAR_EVEN)  # the mode is global


def _compute(operation, kind, sources):
    fmt = _FORMATS[kind]
    bits = [source & (1 << fmt.width) - 1 for source in sources]

    def call(function, *operands):
        return getattr(soft, f"{_PREFIXES[kind]}_{function}")(
            *(_load(kind, each) for each in operands)
        )

    if operation in _NEGATES:
        product, addend = (fmt.sign * negate for negate in _NEGATES[operation])
        return _rounded(fmt, call("mul_add", bits[0] ^ product, bits[1], bits[2] ^ addend))
    if operation in ("fadd", "fsub", "fmul", "fdiv", "fsqrt"):
        return _rounded(fmt, call(operation[1:], *bits))
    if operation in ("feq", "flt", "fle"):
        return int(call(operation[1:], *bits))
    if operation == "fclass":
        return 1 << _class(fmt, bits[0])
    if operation in ("fmin", "fmax"):
        numbers = [each for each in bits if not call("is_nan", each)]
        pick = min if operation == "fmin" else max
        # The sign breaks the tie between zeros.
        order = {each: (_load(kind, each).to_float(), -(each & fmt.sign)) for each in numbers}
        return _extend(fmt, pick(numbers, key=order.get, default=fmt.nan))
    sign = {"fsgnj": bits[1], "fsgnjn": ~bits[1], "fsgnjx": bits[0] ^ bits[1]}[operation]
    return _extend(fmt, bits[0] & ~fmt.sign | sign & fmt.sign)


def _convert(target, source, bits):
    value = _load(source, bits)
    function = getattr(soft, f"{_PREFIXES[source]}_to_{_PREFIXES[target]}")
    if target in _FORMATS:
        return _rounded(_FORMATS[target], function(value))
    # What an invalid conversion gives is up to the architecture.
    soft.set_exception_flags(0)
    result = function(value, soft.get_rounding_mode())
    if soft.test_exception_flags(soft.ExceptionFlag.INVALID):
        lowest, highest = _LIMITS[target]
        return lowest if value.to_float() < 0 else highest
    return int.from_bytes(result.to_bytes())


def _class(fmt, bits):
    magnitude = bits & ~fmt.sign
    if magnitude > fmt.infinity:
        return 9 if magnitude >= fmt.nan else 8
    rank = sum(magnitude >= start for start in (1, 1 << fmt.fraction_bits, fmt.infinity))
    return 3 - rank if bits & fmt.sign else 4 + rank


def _load(kind, bits):
    return _TYPES[kind].from_bytes(bits.to_bytes(4)[2 if kind == "h" else 0 :])


def _rounded(fmt, value):
    nan = math.isnan(value.to_float())
    return _extend(fmt, fmt.nan if nan else int.from_bytes(value.to_bytes()))


def _extend(fmt, bits):
    return (bits ^ fmt.sign) - fmt.sign & 0xFFFF_FFFF
