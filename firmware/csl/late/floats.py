"""Floats and their bits, for a whole group at once. numbers.py has the same for one tile.

A conversion gives None where numpy cannot make it.
"""

from typing import Any

import numpy as np

from waferlab.firmware.csl.late.number import EXACT_BITS, Late, late
from waferlab.firmware.csl.types import Float, Integer

_IN_NUMPY = {"f16": 2, "f32": 4, "f64": 8}  # by their bytes


def to_float(type_: Float, bits: Late) -> Any:
    if not (size := _IN_NUMPY.get(type_.format.name)):
        return None
    with np.errstate(invalid="ignore"):
        return late(bits.values().astype(f"u{size}").view(f"f{size}").astype(float))


def to_bits(type_: Float, number: Late) -> Any:
    size = _IN_NUMPY.get(type_.format.name)
    if not size or not (isinstance(number, float) or (number.bits or np.inf) <= EXACT_BITS):
        return None
    doubles = number.values().astype(float)
    with np.errstate(all="ignore"):
        bits = doubles.astype(f"f{size}").view(f"u{size}")
    bits[np.isnan(doubles)] = type_.format.nan
    return late(bits)


def square_root(number: Late) -> Any:
    with np.errstate(invalid="ignore"):
        return late(np.sqrt(number.values()))


def multiply_add(*numbers: Any) -> Any:
    """Of f16s or f32s. It is rounded to odd, so that rounding it once more gives the right bits."""
    a, b, c = (each.values() if type(each) is Late else np.float64(each) for each in numbers)
    with np.errstate(invalid="ignore"):
        product = a * b  # exactly
        total = product + c
        part = total - product
        lost = (product - (total - part)) + (c - part)  # Knuth's two-sum
        moves = np.isfinite(total) & (lost != 0) & (total.view(np.int64) % 2 == 0)
        return late(np.where(moves, np.nextafter(total, np.copysign(np.inf, lost)), total))


def to_integer(type_: Integer, number: Late) -> Any:
    if not 0 < type_.bits <= EXACT_BITS:
        return None
    within = np.nan_to_num(number.values()).clip(type_.lowest, type_.highest)
    return late(within.astype(np.int64))
