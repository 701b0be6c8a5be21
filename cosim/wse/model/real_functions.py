"""The floating-point tensor functions, on float64 values.

Each result rounds to f32, or to a half, as the exact result would.
"""

from collections.abc import Callable, Sequence
from math import inf, nan

from waferlab.cosim.wse.model.numbers import Integers, Numbers, Reals
from waferlab.firmware.floats import F32
from waferlab.firmware.wse import curves
from waferlab.firmware.wse.curves import SEGMENT_BITS, VALUE_BITS
from waferlab.firmware.wse.operations import Function

_FRACTION_BITS = F32.fraction_bits
_OFFSET_BITS = _FRACTION_BITS - SEGMENT_BITS
_FAR = 400  # scaling by this power of two takes any f32 out of its range, and none out of float64's


def _add_to_odd(xp: Numbers, a: Reals, b: Reals) -> Reals:
    """a + b, with its last bit set if it is inexact, so that it is never mistaken for a tie."""
    total = a + b
    b_part = total - a
    lost = (a - (total - b_part)) + (b - b_part)
    even = xp.frexp(total)[0] * 2.0**53 % 2 == 0
    return xp.where(even & (lost != 0), xp.nextafter(total, lost * inf), total)


def _maximum(xp: Numbers, a: Reals, b: Reals) -> Reals:
    return xp.where((a > b) | (b != b) | (a == b) & (xp.copysign(1, b) < 0), a, b)


def _interpolate(xp: Numbers, table: Sequence[int], fraction: Integers) -> Reals:
    segment, offset = fraction >> _OFFSET_BITS, fraction & (1 << _OFFSET_BITS) - 1
    start, end = xp.look_up(table, segment), xp.look_up(table, segment + 1)
    return (start + ((end - start) * offset >> _OFFSET_BITS)) / 2**VALUE_BITS


def _split(xp: Numbers, x: Reals) -> tuple[Integers, Integers]:
    """The fraction and exponent. Zero and infinity get exponents whose inverses round to them."""
    mantissa, exponent = xp.frexp(xp.clip(abs(x), 2.0**-_FAR, 2.0**_FAR))
    return xp.floor((2 * mantissa - 1) * 2**_FRACTION_BITS), exponent - 1


def _exp2(xp: Numbers, x: Reals) -> Reals:
    fixed = xp.floor(xp.clip(x, -_FAR, _FAR) * 2**_FRACTION_BITS)
    whole, fraction = divmod(fixed, 1 << _FRACTION_BITS)
    return xp.where(x == x, xp.ldexp(_interpolate(xp, curves.EXP2, fraction), whole), nan)


def _log2(xp: Numbers, x: Reals) -> Reals:
    fraction, exponent = _split(xp, x)
    positive = xp.where(x == inf, inf, exponent + _interpolate(xp, curves.LOG2, fraction))
    return xp.where(x > 0, positive, xp.where(x == 0, -inf, nan))


def _reciprocal(xp: Numbers, x: Reals) -> Reals:
    fraction, exponent = _split(xp, x)
    magnitude = xp.ldexp(_interpolate(xp, curves.RECIPROCAL, fraction), -exponent)
    return xp.where(x == x, xp.copysign(magnitude, x), nan)


def _reciprocal_root(xp: Numbers, x: Reals) -> Reals:
    fraction, exponent = _split(xp, x)
    even, odd = (_interpolate(xp, table, fraction) for table in (curves.ROOT_EVEN, curves.ROOT_ODD))
    magnitude = xp.ldexp(xp.where(exponent % 2, odd, even), -(exponent // 2))
    return xp.where(x >= 0, xp.copysign(magnitude, x), nan)


# A product is exact. A plain sum is not, but rounding it twice is harmless, since float64 has over
# twice the bits of either term. That does not hold once a term is a product.
REAL_FUNCTIONS: dict[Function, Callable[[Numbers, Reals, Reals, Reals], Reals]] = {
    Function.ADD: lambda xp, a, b, scalar: a + b,
    Function.SUBTRACT: lambda xp, a, b, scalar: a - b,
    Function.MULTIPLY: lambda xp, a, b, scalar: a * b,
    Function.MULTIPLY_ADD: lambda xp, a, b, scalar: _add_to_odd(xp, a, b * scalar),
    Function.MAXIMUM: lambda xp, a, b, scalar: _maximum(xp, a, b),
    Function.NORMALISE: lambda xp, a, b, scalar: 2 * xp.frexp(b)[0],
    Function.SCALE: lambda xp, a, b, scalar: xp.ldexp(a, xp.clip(b, -_FAR, _FAR)),
    Function.CONVERT: lambda xp, a, b, scalar: 1.0 * b,
    Function.EXP2: lambda xp, a, b, scalar: _exp2(xp, b),
    Function.LOG2: lambda xp, a, b, scalar: _log2(xp, b),
    Function.RECIPROCAL: lambda xp, a, b, scalar: _reciprocal(xp, b),
    Function.RECIPROCAL_ROOT: lambda xp, a, b, scalar: _reciprocal_root(xp, b),
}
