"""A quick way through the common cases of f64 arithmetic, with the same results and flags."""

from math import fsum
from struct import Struct

from waferlab.cosim.riscv.floats import INEXACT, Arithmetic
from waferlab.firmware.floats import F64
from waferlab.firmware.riscv.rv32 import Rounding

_SMALL, _LARGE = 2.0**-400, 2.0**400  # between these, no step below overflows or underflows
_SPLITTER = 2.0**27 + 1
_pack_bits, _values = Struct("<3Q").pack, Struct("<3d").unpack
_pack_value, _bits = Struct("<d").pack, Struct("<Q").unpack


class Doubles(Arithmetic):
    """Python's floats round to nearest even, and `fsum` rounds an exact sum once."""

    def __init__(self) -> None:
        super().__init__(F64)

    def value(self, a: int) -> float:
        value: float = _values(_pack_bits(a, 0, 0))[0]
        return value

    def add(self, a: int, b: int, mode: int = Rounding.RNE) -> int:
        x, y, _ = _values(_pack_bits(a, b, 0))
        total = x + y
        if mode or not abs(total) < _LARGE:
            return super().add(a, b, mode)
        if total - x != y or total - y != x:
            self.flags |= INEXACT
        bits: int = _bits(_pack_value(total))[0]
        return bits

    def multiply_add(self, a: int, b: int, c: int, mode: int = Rounding.RNE) -> int:
        x, y, z = _values(_pack_bits(a, b, c))
        if mode or not (_SMALL < abs(x) < _LARGE and _SMALL < abs(y) < _LARGE and abs(z) < _LARGE):
            return super().multiply_add(a, b, c, mode)
        # Dekker's product: x * y is exactly product + error.
        product, x_high, y_high = x * y, x * _SPLITTER, y * _SPLITTER
        x_high -= x_high - x
        y_high -= y_high - y
        x_low, y_low = x - x_high, y - y_high
        error = x_high * y_high - product + x_high * y_low + x_low * y_high + x_low * y_low
        total = fsum((product, error, z))
        if not self.flags & INEXACT and fsum((product, error, z, -total)):
            self.flags |= INEXACT
        bits: int = _bits(_pack_value(total))[0]
        return bits
