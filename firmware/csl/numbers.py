"""Arithmetic at comptime, which gives bit for bit what the tile would. A float is its bits."""

import math
import operator
import struct
from collections.abc import Callable
from fractions import Fraction
from typing import Any, TypeVar

from waferlab.firmware.csl import limits, types
from waferlab.firmware.csl.late import floats as late_floats
from waferlab.firmware.csl.late.number import each, is_late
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
_Made = TypeVar("_Made")


def _for_group(at_once: Callable[..., Any], for_one: Callable[..., _Made], *given: Any) -> _Made:
    result: _Made | None = at_once(*given)
    return each(for_one, *given) if result is None else result


def to_float(type_: Float, bits: int) -> float:
    if is_late(bits):
        return _for_group(late_floats.to_float, to_float, type_, bits)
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
    if is_late(number):
        return _for_group(late_floats.to_bits, to_bits, type_, number)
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
    if is_late(number):
        return _for_group(late_floats.to_integer, to_integer, type_, number)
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
        quotient = abs(left) // abs(right) * (1 - 2 * ((left < 0) != (right < 0)))
        result = quotient if symbol == "/" else left - quotient * right
    else:
        count = min(right, limits.INTEGER_BITS + 1)
        result = left << count if symbol == "<<" else left >> count
    if type_.bits:
        return type_.wrap(result)
    if result.bit_length() > limits.INTEGER_BITS:
        raise InputError(f"a comptime_int may have at most {limits.INTEGER_BITS:,} bits")
    return result


def square_root(type_: Float, bits: int) -> int:
    if is_late(number := to_float(type_, bits)):
        return to_bits(type_, late_floats.square_root(number))
    return to_bits(type_, math.nan if number < 0 else math.sqrt(number))


def multiply_add(type_: Float, *operands: int) -> int:
    a, b, c = (to_float(type_, bits) for bits in operands)
    if any(map(is_late, (a, b, c))):
        return to_bits(type_, late_floats.multiply_add(a, b, c))
    exact = math.isfinite(a * b + c) and Fraction(a) * Fraction(b) + Fraction(c)
    return to_bits(type_, exact or a * b + c)  # a zero keeps its sign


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
    if type_ is types.COMPTIME_FLOAT and result != result:
        raise InputError("the result is not a number")
    return to_bits(type_, result)
