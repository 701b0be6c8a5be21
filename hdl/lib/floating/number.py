"""The form in which arithmetic sees a number, whatever its format."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from amaranth import Cat, Const, Module, Mux, Value

from waferlab.firmware.floats import FloatFormat
from waferlab.hdl.lib.floating.words import registered
from waferlab.hdl.lib.logic import named, select

_WIRES = ("sign", "exponent", "significand", "zero", "infinite", "nan")


@dataclass(frozen=True, eq=False)
class Number:
    """The top bit of `significand` weighs `2 ** (exponent - bias)`, and need not be set.

    `nan` overrides `infinite`, which overrides the rest. `zero` means a zero significand. A signed
    significand has its sign above that top bit, and only its size counts.
    """

    sign: Value
    exponent: Value
    significand: Value
    zero: Value
    infinite: Value
    nan: Value
    bias: int

    def named(self, m: Module, name: str) -> Number:
        wires = {wire: named(m, f"{name}_{wire}", getattr(self, wire)) for wire in _WIRES}
        return Number(**wires, bias=self.bias)

    def registered(self, m: Module, name: str, enable: Value) -> Number:
        wires = {
            wire: registered(m, f"{name}_{wire}", getattr(self, wire), enable) for wire in _WIRES
        }
        return Number(**wires, bias=self.bias)

    @staticmethod
    def either(condition: Value, yes: Number, no: Number) -> Number:
        """One of two numbers, which may differ in precision and in bias."""
        width = max(len(yes.significand), len(no.significand))
        yes, no = (
            replace(
                each,
                significand=each.significand.shift_left(width - len(each.significand)),
                exponent=each.exponent + (no.bias - each.bias),
            )
            for each in (yes, no)
        )
        wires = {wire: Mux(condition, getattr(yes, wire), getattr(no, wire)) for wire in _WIRES}
        return Number(**wires, bias=no.bias)


def unpack(
    m: Module, name: str, bits: Value, formats: Sequence[FloatFormat], index: Value
) -> Number:
    """The number in the low end of `bits`, read as `formats[index]`."""
    exponent_bits = max(each.exponent_bits for each in formats)
    fraction_bits = max(each.fraction_bits for each in formats)
    fields = [bits[each.fraction_bits : each.width - 1] for each in formats]

    def rebiased(field: Value) -> Value:
        # Biases differ by a run of ones, so changing to a wider one takes no adder.
        return Cat(field[:-1], (~field[-1]).replicate(exponent_bits - len(field)), field[-1])

    def left_aligned(fraction: Value) -> Value:
        return Cat(Const(0, fraction_bits - len(fraction)), fraction)

    normal = named(m, f"{name}_normal", select(index, [field.any() for field in fields]))
    special = named(m, f"{name}_special", select(index, [field.all() for field in fields]))
    fractions = [left_aligned(bits[: each.fraction_bits]) for each in formats]
    fraction = named(m, f"{name}_fraction", select(index, fractions))
    whole = named(m, f"{name}_whole", fraction == 0)
    return Number(
        sign=select(index, [bits[each.width - 1] for each in formats]),
        exponent=select(index, [rebiased(field) for field in fields]) | ~normal,
        significand=Cat(fraction, normal),
        zero=~normal & whole,
        infinite=special,
        nan=special & ~whole,
        bias=(1 << exponent_bits - 1) - 1,
    ).named(m, name)
