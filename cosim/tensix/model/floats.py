"""IEEE arithmetic on the bit patterns of f32 values, for the vector unit and the packer."""

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.tensix.model.matrix import SIGN, Bits
from waferlab.firmware.floats import F32

HALF, UPPER_HALF = np.uint32(16), np.uint32(0xFFFF_0000)  # in bits, and as a mask


def multiply_add(a: Bits, b: Bits, c: Bits) -> Bits:
    """a x b + c, rounded once."""
    with np.errstate(all="ignore"):
        product, addend = values(a) * values(b), values(c)
        total = product + addend
        share = total - product
        lost = (product - (total - share)) + (addend - share)
        # An inexact f64 is given an odd last bit, so that it cannot pass for a tie of f32 values.
        bits = total.view(np.int64)
        is_inexact = np.abs(lost) > 0
        odd = bits - (is_inexact & ((lost < 0) != (total < 0))) | is_inexact
        result = odd.view(np.float64).astype(np.float32).view(np.uint32)
    return np.where(np.isnan(total), np.uint32(F32.nan), result)


def values(bits: Bits) -> NDArray[np.float64]:
    with np.errstate(invalid="ignore"):  # a signalling NaN
        return bits.view(np.float32).astype(np.float64)


def round_to_bf16(bits: Bits) -> Bits:
    """To nearest even, in the upper half."""
    rounded = bits + 0x7FFF + (bits >> 16 & 1)
    nan = np.where(bits & 0x7F_0000, bits, bits | 0x40_0000)
    return np.where(bits & ~SIGN > F32.infinity, nan, rounded) & UPPER_HALF


def rank(bits: Bits) -> Bits:
    """Numbers that are in the order of sign and magnitude."""
    return np.where(bits & SIGN, ~bits, bits | SIGN)


def from_rank(ranks: Bits) -> Bits:
    return np.where(ranks & SIGN, ranks & ~SIGN, ~ranks)
