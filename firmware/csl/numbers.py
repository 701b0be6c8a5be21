"""Arithmetic at comptime, which gives bit for bit what the tile would. A float is its bits."""

import math
import operator
import struct
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from waferlab.firmware.csl import limits, types
from waferlab.firmware.csl.types import Float, Integer
from waferlab.firmware.errors import InputError

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_PLAIN: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}
_DOUBLE, _DOUBLE_BITS = struct.Struct("<d"), struct.Struct("<Q")


def to_float(type_: Float, bits: int) -> float:
    if type_ is types.COMPTIME_FLOAT:
        return float(_DOUBLE.unpack(_DOUBLE_BITS.pack(bits))[0])
    form = type_.format
    exponent, fraction = divmod(bits & form.sign - 1, 1 << form.fraction_bits)
    if bits & form.infinity == form.infinity:
        size = math.nan if fraction else math.inf
    else:
        significand = fraction | bool(exponent) << form.fraction_bits
        size = math.ldexp(significand, max(exponent, 1) - form.bias - form.fraction_bits)
    return -size if bits & form.sign else size


def to_bits(type_: Float, number: float | Fraction) -> int:
    """The nearest value of the type, ties to even. An int is rounded just once, however large."""
    form = type_.format
    if isinstance(number, float) and math.isnan(number):
        return form.nan
    sign = form.sign * (number < 0 or (number == 0 and math.copysign(1, number) < 0))
    if abs(number) in (0, math.inf):
        return sign | (form.infinity if number else 0)
    numerator, denominator = map(abs, number.as_integer_ratio())  # a power of two below
    exponent = max(numerator.bit_length() - denominator.bit_length(), 1 - form.bias)
    shift = form.fraction_bits - exponent
    numerator, denominator = numerator << max(shift, 0), denominator << max(-shift, 0)
    significand, rest = divmod(numerator, denominator)
    significand += 2 * rest + significand % 2 > denominator
    # The leading one adds itself to the exponent, as does a carry from rounding.
    return sign | min((exponent + form.bias - 1 << form.fraction_bits) + significand, form.infinity)


def to_integer(type_: Integer, number: float) -> int:
    """Towards zero, stopping at the ends of the type's range. NaN gives 0."""
    if type_ is types.COMPTIME_INT and not math.isfinite(number):
        raise InputError(f"{number} is not a whole number")
    return 0 if math.isnan(number) else int(min(max(number, type_.lowest), type_.highest))


def on_integers(symbol: str, type_: Integer, left: int, right: int) -> int:
    """Division rounds towards zero, and a shift past the width leaves only the sign."""
    if symbol in _PLAIN:
        result: int = _PLAIN[symbol](left, right)
    elif symbol in "/%":
        if not right:
            raise InputError("division by zero")
        quotient = abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)
        result = quotient if symbol == "/" else left - quotient * right
    else:
        count = min(right, limits.INTEGER_BITS + 1)
        result = left << count if symbol == "<<" else left >> count
    if not type_.lowest <= result <= type_.highest:
        return type_.wrap(result)
    if result.bit_length() > limits.INTEGER_BITS:
        raise InputError(f"a comptime_int may have at most {limits.INTEGER_BITS:,} bits")
    return result


def on_floats(symbol: str, type_: Float, left_bits: int, right_bits: int) -> int:
    """A double has over twice the digits of any type that runs, so rounding twice does no harm."""
    left, right = to_float(type_, left_bits), to_float(type_, right_bits)
    if symbol != "/":
        result = _PLAIN[symbol](left, right)
    elif right:
        result = left / right
    elif type_ is types.COMPTIME_FLOAT:
        raise InputError("division by zero")
    else:
        result = left * math.copysign(math.inf, right)
    if type_ is types.COMPTIME_FLOAT and math.isnan(result):
        raise InputError("the result is not a number")
    return to_bits(type_, result)
