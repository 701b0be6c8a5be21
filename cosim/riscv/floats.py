"""Exact floating point on one value at a time, in integers. Values are bit patterns."""

import math
from functools import cache

from waferlab.firmware.floats import FloatFormat
from waferlab.firmware.riscv.rv32 import Rounding

_NEAREST = (Rounding.RNE, Rounding.DYN)


def _rounds_outwards(negative: bool, mode: int) -> bool:
    return mode == (Rounding.RDN if negative else Rounding.RUP)


def _shift_right(negative: bool, magnitude: int, places: int, mode: int) -> int:
    """magnitude / 2 ** places, rounded to an integer."""
    if places <= 0:
        return magnitude << -places
    kept, lost, half = magnitude >> places, magnitude & (1 << places) - 1, 1 << places - 1
    if mode in _NEAREST:
        return kept + (lost + (kept & 1) > half)
    if mode == Rounding.RMM:
        return kept + (lost >= half)
    return kept + (lost > 0 and _rounds_outwards(negative, mode))


class Arithmetic:
    """RISC-V's operations in one format: one rounding, subnormals kept, NaN canonical."""

    def __init__(self, fmt: FloatFormat) -> None:
        self.format = fmt
        self._sign, self._infinity, self._nan = fmt.sign, fmt.infinity, fmt.nan
        self._fraction_bits = fmt.fraction_bits
        self._least_exponent = 1 - fmt.bias - fmt.fraction_bits  # of the smallest subnormal

    def value(self, a: int) -> float:
        negative, significand, exponent = self._split(a)
        if self._finite(a):
            magnitude = math.ldexp(significand, exponent)
        else:
            magnitude = math.nan if self.is_nan(a) else math.inf
        return -magnitude if negative else magnitude

    def is_nan(self, a: int) -> bool:
        return a & ~self._sign > self._infinity

    def multiply_add(self, a: int, b: int, c: int) -> int:
        """a * b + c."""
        infinity = self._infinity
        if infinity in (a & infinity, b & infinity, c & infinity):
            return self._special(self.value(a) * self.value(b) + self.value(c))
        a_negative, a_significand, a_exponent = self._split(a)
        b_negative, b_significand, b_exponent = self._split(b)
        c_negative, addend, c_exponent = self._split(c)
        negative, product_exponent = a_negative != b_negative, a_exponent + b_exponent
        exponent = min(product_exponent, c_exponent)
        product = a_significand * b_significand << product_exponent - exponent
        addend <<= c_exponent - exponent
        if negative == c_negative:
            return self._round(negative, product + addend, exponent)
        if product > addend:
            return self._round(negative, product - addend, exponent)
        return self._round(c_negative and addend > product, addend - product, exponent)

    def add(self, a: int, b: int) -> int:
        return self.multiply_add(a, self.format.one, b)

    def subtract(self, a: int, b: int) -> int:
        return self.add(a, b ^ self._sign)

    def multiply(self, a: int, b: int) -> int:
        return self.multiply_add(a, b, self._sign)  # adding -0 keeps the sign of a zero

    def divide(self, a: int, b: int) -> int:
        x, y = self.value(a), self.value(b)
        if y == 0:
            return self._special(x * math.copysign(math.inf, y))
        if not (self._finite(a) and self._finite(b)):
            return self._special(x / y)
        a_negative, dividend, a_exponent = self._split(a)
        b_negative, divisor, b_exponent = self._split(b)
        extra = 2 * self.format.width
        quotient, remainder = divmod(dividend << extra, divisor)
        sticky = quotient | (remainder > 0)
        return self._round(a_negative != b_negative, sticky, a_exponent - b_exponent - extra)

    def square_root(self, a: int) -> int:
        if a in (0, self._sign, self._infinity):
            return a
        if a > self._infinity:
            return self._nan
        _, significand, exponent = self._split(a)
        extra = 2 * self.format.width + exponent % 2
        square = significand << extra
        root = math.isqrt(square)
        return self._round(False, root | (root * root < square), (exponent - extra) // 2)

    def minimum(self, a: int, b: int) -> int:
        return min(self._numbers(a, b), key=self._rank, default=self._nan)

    def maximum(self, a: int, b: int) -> int:
        return max(self._numbers(a, b), key=self._rank, default=self._nan)

    def classify(self, a: int) -> int:
        """The one-hot class of `fclass`."""
        if self.is_nan(a):
            return 1 << (9 if a & self._nan == self._nan else 8)
        magnitude = a & ~self._sign
        size = sum(magnitude >= step for step in (1, 1 << self._fraction_bits, self._infinity))
        return 1 << (3 - size if a & self._sign else 4 + size)

    def from_integer(self, integer: int, mode: int = Rounding.RNE) -> int:
        return self._round(integer < 0, abs(integer), 0, mode)

    def from_value(self, value: float) -> int:
        """Round to nearest even."""
        if value == 0 or not math.isfinite(value):
            return self._special(value)
        numerator, denominator = value.as_integer_ratio()
        return self._round(value < 0, abs(numerator), 1 - denominator.bit_length())

    def to_integer(self, a: int, limits: range, mode: int = Rounding.RNE) -> int:
        """Round, then saturate to `limits`. NaN gives the greatest."""
        negative, significand, exponent = self._split(a)
        if not self._finite(a):
            return limits[0] if negative and not self.is_nan(a) else limits[-1]
        magnitude = _shift_right(negative, significand, -exponent, mode)
        return max(limits[0], min(-magnitude if negative else magnitude, limits[-1]))

    def convert(self, source: "Arithmetic", a: int, mode: int = Rounding.RNE) -> int:
        """`a`, which is in the format of `source`, in this format."""
        if not source._finite(a):
            return self._special(source.value(a))
        return self._round(*source._split(a), mode)

    def _finite(self, a: int) -> bool:
        return a & self._infinity != self._infinity

    def _numbers(self, *values: int) -> list[int]:
        return [value for value in values if not self.is_nan(value)]

    def _rank(self, a: int) -> int:
        """Sorts as the values do, with -0 below +0."""
        return self._sign - 1 - a if a & self._sign else a

    def _split(self, a: int) -> tuple[bool, int, int]:
        """(negative, significand, exponent): the magnitude is significand * 2 ** exponent."""
        magnitude = a & ~self._sign
        binade = (magnitude >> self._fraction_bits or 1) - 1
        significand = magnitude - (binade << self._fraction_bits)
        return a != magnitude, significand, self._least_exponent + binade

    def _special(self, value: float) -> int:
        """Encode a NaN, an infinity or a zero."""
        if math.isnan(value):
            return self._nan
        return (self._sign if math.copysign(1, value) < 0 else 0) | (self._infinity if value else 0)

    def _round(
        self, negative: bool, significand: int, exponent: int, mode: int = Rounding.RNE
    ) -> int:
        sign = self._sign if negative else 0
        if not significand:
            return sign
        least = self._least_exponent
        last_place = max(exponent + significand.bit_length() - 1 - self._fraction_bits, least)
        rounded = _shift_right(negative, significand, last_place - exponent, mode)
        # The hidden bit, and any carry out of rounding, add themselves to the exponent field.
        magnitude = (last_place - least << self._fraction_bits) + rounded
        if magnitude < self._infinity:
            return sign | magnitude
        to_infinity = mode in (*_NEAREST, Rounding.RMM) or _rounds_outwards(negative, mode)
        return sign | (self._infinity if to_infinity else self._infinity - 1)


@cache
def arithmetic(fmt: FloatFormat) -> Arithmetic:
    return Arithmetic(fmt)
