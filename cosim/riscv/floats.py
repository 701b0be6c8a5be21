"""Exact floating point on one value at a time, in integers. Values are bit patterns."""

import math
from functools import cache

from waferlab.firmware.floats import FloatFormat
from waferlab.firmware.riscv.rv32 import Rounding

INEXACT, UNDERFLOW, OVERFLOW, DIVIDE_BY_ZERO, INVALID = 1, 2, 4, 8, 16  # as in `fflags`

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
    """RISC-V's operations in one format: one rounding, subnormals kept, NaN canonical.

    `flags` gathers the exceptions, so whoever reads them needs an instance of its own.
    """

    def __init__(self, fmt: FloatFormat) -> None:
        self.format = fmt
        self.flags = 0
        self._one = fmt.one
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

    def multiply_add(self, a: int, b: int, c: int, mode: int = Rounding.RNE) -> int:
        """a * b + c."""
        infinity = self._infinity
        if infinity in (a & infinity, b & infinity, c & infinity):
            return self._special_multiply_add(a, b, c)
        a_negative, a_significand, a_exponent = self._split(a)
        b_negative, b_significand, b_exponent = self._split(b)
        c_negative, addend, c_exponent = self._split(c)
        negative, product_exponent = a_negative != b_negative, a_exponent + b_exponent
        exponent = min(product_exponent, c_exponent)
        product = a_significand * b_significand << product_exponent - exponent
        addend <<= c_exponent - exponent
        if negative == c_negative:
            return self._round(negative, product + addend, exponent, mode)
        if product > addend:
            return self._round(negative, product - addend, exponent, mode)
        negative = c_negative if addend > product else mode == Rounding.RDN
        return self._round(negative, addend - product, exponent, mode)

    def add(self, a: int, b: int, mode: int = Rounding.RNE) -> int:
        return self.multiply_add(a, self._one, b, mode)

    def subtract(self, a: int, b: int, mode: int = Rounding.RNE) -> int:
        return self.add(a, b ^ self._sign, mode)

    def multiply(self, a: int, b: int, mode: int = Rounding.RNE) -> int:
        return self.multiply_add(a, b, (a ^ b) & self._sign, mode)  # keeps the sign of a zero

    def divide(self, a: int, b: int, mode: int = Rounding.RNE) -> int:
        x, y = self.value(a), self.value(b)
        if y == 0:
            if x and self._finite(a):
                self.flags |= DIVIDE_BY_ZERO
            return self._special_from(x * math.copysign(math.inf, y), a, b)
        if not (self._finite(a) and self._finite(b)):
            return self._special_from(x / y, a, b)
        a_negative, dividend, a_exponent = self._split(a)
        b_negative, divisor, b_exponent = self._split(b)
        extra = 2 * self.format.width
        quotient, remainder = divmod(dividend << extra, divisor)
        sticky = quotient | (remainder > 0)
        return self._round(a_negative != b_negative, sticky, a_exponent - b_exponent - extra, mode)

    def square_root(self, a: int, mode: int = Rounding.RNE) -> int:
        if a in (0, self._sign, self._infinity):
            return a
        if a > self._infinity:
            return self._special_from(math.nan, a)
        _, significand, exponent = self._split(a)
        extra = 2 * self.format.width + exponent % 2
        square = significand << extra
        root = math.isqrt(square)
        return self._round(False, root | (root * root < square), (exponent - extra) // 2, mode)

    def minimum(self, a: int, b: int) -> int:
        return min(self._numbers(a, b), key=self._rank, default=self._nan)

    def maximum(self, a: int, b: int) -> int:
        return max(self._numbers(a, b), key=self._rank, default=self._nan)

    def equal(self, a: int, b: int) -> bool:
        return len(self._numbers(a, b)) == 2 and self.value(a) == self.value(b)

    def less(self, a: int, b: int, or_equal: bool = False) -> bool:
        if self.is_nan(a) or self.is_nan(b):
            self.flags |= INVALID
        x, y = self.value(a), self.value(b)
        return x <= y if or_equal else x < y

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
        if self._finite(a):
            magnitude = _shift_right(negative, significand, -exponent, mode)
            integer = -magnitude if negative else magnitude
            if integer in limits:
                if exponent < 0 and magnitude << -exponent != significand:
                    self.flags |= INEXACT
                return integer
        self.flags |= INVALID
        return limits[0] if negative and not self.is_nan(a) else limits[-1]

    def convert(self, source: "Arithmetic", a: int, mode: int = Rounding.RNE) -> int:
        """`a`, which is in the format of `source`, in this format."""
        if not source._finite(a):
            if source._signals(a):
                self.flags |= INVALID
            return self._special(source.value(a))
        return self._round(*source._split(a), mode)

    def _finite(self, a: int) -> bool:
        return a & self._infinity != self._infinity

    def _signals(self, a: int) -> bool:
        return self._infinity < a & ~self._sign < self._nan

    def _numbers(self, *values: int) -> list[int]:
        numbers = [value for value in values if not self.is_nan(value)]
        if len(numbers) < len(values) and any(map(self._signals, values)):
            self.flags |= INVALID
        return numbers

    def _rank(self, a: int) -> int:
        """Sorts as the values do, with -0 below +0."""
        return self._sign - 1 - a if a & self._sign else a

    def _split(self, a: int) -> tuple[bool, int, int]:
        """(negative, significand, exponent): the magnitude is significand * 2 ** exponent."""
        magnitude = a & ~self._sign
        binade = (magnitude >> self._fraction_bits or 1) - 1
        significand = magnitude - (binade << self._fraction_bits)
        return a != magnitude, significand, self._least_exponent + binade

    def _special_multiply_add(self, a: int, b: int, c: int) -> int:
        product = 0.0  # a finite one cannot matter, and must not overflow
        if not (self._finite(a) and self._finite(b)):
            product = self.value(a) * self.value(b)
            self._special_from(product, a, b)  # 0 * inf is invalid even beside a quiet NaN
        return self._special_from(product + self.value(c), a, b, c)

    def _special_from(self, value: float, *operands: int) -> int:
        """A NaN that no operand brought is invalid."""
        if math.isnan(value) and len(self._numbers(*operands)) == len(operands):
            self.flags |= INVALID
        return self._special(value)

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
        unbounded = exponent + significand.bit_length() - 1 - self._fraction_bits
        last_place = max(unbounded, least)
        places = last_place - exponent
        rounded = _shift_right(negative, significand, places, mode)
        if places > 0 and rounded << places != significand:
            self.flags |= INEXACT
            if unbounded < least:  # it is tiny unless rounding with no bound would carry it out
                full = _shift_right(negative, significand, unbounded - exponent, mode)
                if unbounded + (full >> self._fraction_bits + 1) < least:
                    self.flags |= UNDERFLOW
        # The hidden bit, and any carry out of rounding, add themselves to the exponent field.
        magnitude = (last_place - least << self._fraction_bits) + rounded
        if magnitude < self._infinity:
            return sign | magnitude
        self.flags |= OVERFLOW | INEXACT
        to_infinity = mode in (*_NEAREST, Rounding.RMM) or _rounds_outwards(negative, mode)
        return sign | (self._infinity if to_infinity else self._infinity - 1)


@cache
def arithmetic(fmt: FloatFormat) -> Arithmetic:
    return Arithmetic(fmt)
