"""The matrix unit's arithmetic. docs/tensix/arithmetic.md describes it.

Every value is the bit pattern of an f32. Only the upper 19 bits of an operand count.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Bits = NDArray[np.uint32]
Integers = NDArray[np.int64]

SIGN = np.uint32(1 << 31)
GROUP = 8  # products that share an exponent
_SPARE_BITS = 13  # that an f32 has beyond an operand
_NO_EXPONENT = -1000  # of a zero operand, so that its products are below any others


class Term(NamedTuple):
    """The value `number` x 2^(`exponent` - 150). Even a zero's exponent counts in a sum."""

    number: Integers
    exponent: Integers


class _Fields(NamedTuple):
    sign: Integers  # 1 or -1
    exponent: Integers
    significand: Integers  # of 24 bits, or zero for a zero or a subnormal


def add(a: Bits, b: Bits, d: Bits, *, wide: bool, erratum: bool = False) -> Bits:
    """d + (a + b), element by element."""
    operands = _fields(a), _fields(b)
    exponent = np.maximum(operands[0].exponent, operands[1].exponent)
    first, second = (
        each.sign * _shift(each.significand >> _SPARE_BITS, exponent - each.exponent)
        for each in operands
    )
    return accumulate(d, Term(first + second << _SPARE_BITS, exponent), wide=wide, erratum=erratum)


def multiply(a: Bits, b: Bits, d: Bits, *, phases: int, wide: bool, erratum: bool = False) -> Bits:
    """d + a x b, element by element."""
    left, right = _factor(a), _factor(b)
    for phase in range(phases):
        a_slice, b_slice, bias = _slices(left, right, phase)
        products = left.sign * right.sign * a_slice * b_slice
        d = accumulate(
            d, _term(products, left.exponent + right.exponent - bias), wide=wide, erratum=erratum
        )
    return d


def matmul(a: Bits, b: Bits, d: Bits, *, phases: int, wide: bool, erratum: bool = False) -> Bits:
    """d + b @ a, where the sums have a multiple of 16 terms."""
    left, right = _factor(a), _factor(b.T)

    # The axes are the group, the term in it, the row and the column. 16 bits hold a group's sum.
    def grouped(of_a: Integers, of_b: Integers) -> tuple[NDArray[np.int16], NDArray[np.int16]]:
        return (
            of_a.astype(np.int16).reshape(-1, GROUP, 1, a.shape[1]),
            of_b.astype(np.int16).reshape(-1, GROUP, b.shape[0], 1),
        )

    exponents = np.add(*grouped(left.exponent, right.exponent))
    greatest = exponents.max(axis=1)
    distances = np.minimum(greatest[:, None] - exponents, 13)  # by which any product is gone
    halves = np.int16(1) << distances >> 1
    signs = np.multiply(*grouped(left.sign, right.sign))
    for phase in range(phases):
        a_slice, b_slice, bias = _slices(left, right, phase)
        aligned = np.multiply(*grouped(a_slice, b_slice)) + halves >> distances
        sums = (signs * aligned).sum(axis=1, dtype=np.int16)
        terms = map(Term, *_term(sums.astype(np.int64), greatest.astype(np.int64) - bias))
        for pair in zip(terms, terms, strict=True):
            d = accumulate(d, *pair, wide=wide, erratum=erratum)
    return d


def accumulate(d: Bits, *terms: Term, wide: bool, erratum: bool = False) -> Bits:
    """Add one or two terms to d, with one normalisation."""
    old = _fields(d)
    exponent = old.exponent
    for term in terms:
        exponent = np.maximum(exponent, term.exponent)

    def aligned(number: Integers, own: Integers) -> Integers:
        number = _shift(number, exponent - own)
        return number if wide else _shift(number, _SPARE_BITS) << _SPARE_BITS

    # D is rounded as a magnitude, and the terms as signed numbers.
    total = old.sign * aligned(old.significand, old.exponent)
    for term in terms:
        total += aligned(*term)
    if erratum:  # silicon miscounts the leading ones of -1, and makes it 2^27 times too large
        total = np.where(total == -1, -1 << 27, total)
    return _normalise(total, exponent, 24 if wide else 8)


def _normalise(total: Integers, exponent: Integers, precision: int) -> Bits:
    magnitude = np.abs(total)
    length = np.frexp(magnitude)[1].astype(np.int64)
    significand = _shift(magnitude << precision, length) << 24 - precision
    # The leading one, and any carry out of the rounding, add themselves to the exponent.
    bits = np.minimum((exponent + length - 25 << 23) + significand, 0x7F80_0000)
    signed = bits | (total < 0) << 31
    return np.where((total == 0) | (bits < 1 << 23), 0, signed).astype(np.uint32)


def _shift(number: Integers, places: Integers | int) -> Integers:
    """Shift right. A tie is rounded up."""
    return (2 * number >> np.minimum(places, 62)) + 1 >> 1


def _fields(bits: Bits) -> _Fields:
    word = bits.astype(np.int64)
    exponent = word >> 23 & 0xFF
    return _Fields(1 - 2 * (word >> 31), exponent, (word & 0x7F_FFFF | 1 << 23) * (exponent > 0))


def _factor(bits: Bits) -> _Fields:
    fields = _fields(bits)
    return fields._replace(exponent=np.where(fields.exponent, fields.exponent, _NO_EXPONENT))


def _slices(a: _Fields, b: _Fields, phase: int) -> tuple[Integers, Integers, int]:
    """A phase's 5 bits of a and 7 bits of b, and what to take from the sum of their exponents."""
    a_below, b_below = 5 * (phase & 1), 7 * (phase >> 1)
    a_slice = a.significand >> 19 - a_below & 0x1F
    b_slice = b.significand >> _SPARE_BITS << 3 >> 7 - b_below & 0x7F
    return a_slice, b_slice, 127 + a_below + b_below


def _term(products: Integers, exponent: Integers) -> Term:
    """Products whose exponent is below 1 are dropped."""
    return Term((products << _SPARE_BITS) * (exponent > 0), np.maximum(exponent, 0))
