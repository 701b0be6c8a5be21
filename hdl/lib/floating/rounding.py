"""Normalising, rounding and packing a number, in two steps with room for registers between."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from amaranth import Cat, Const, Module, Mux, Signal, Value

from waferlab.firmware.floats import FloatFormat
from waferlab.hdl.lib.floating.number import Number
from waferlab.hdl.lib.floating.words import registered, shift_right_sticky
from waferlab.hdl.lib.logic import named, select

_YES, _NO = Const(1), Const(0)


@dataclass(frozen=True, eq=False)
class Placed:
    """A number, and where it falls in `formats[index]`."""

    number: Number
    formats: Sequence[FloatFormat]
    index: Value
    field: Value  # the exponent field, before rounding
    overflow: Value
    shift: Value

    def registered(self, m: Module, name: str, enable: Value) -> Placed:
        return replace(
            self,
            number=self.number.registered(m, name, enable),
            index=registered(m, f"{name}_index", self.index, enable),
            field=registered(m, f"{name}_field", self.field, enable),
            overflow=registered(m, f"{name}_overflow", self.overflow, enable),
            shift=registered(m, f"{name}_shift", self.shift, enable),
        )


def place(
    m: Module,
    number: Number,
    lead: Value,
    formats: Sequence[FloatFormat],
    index: Value,
    *,
    normalise: Value = _NO,
) -> Placed:
    """`lead` is the position of the leading one in the number's significand.

    One shift to the right brings the last place of any format, normal or not, to the same bit.
    With `normalise`, the leading one weighs 1 whatever the exponent.
    """
    top = len(number.significand) - 1
    rebias = select(index, [each.bias - number.bias - top for each in formats])
    lowest = named(m, "place_lowest", number.exponent + rebias)  # the field if `lead` were 0
    exponent = named(m, "place_exponent", (lowest + lead).as_signed())
    normal = named(m, "place_normal", (~exponent[-1] & exponent.any() | normalise) & ~number.zero)
    too_large = [
        exponent[each.exponent_bits :].any() | exponent[: each.exponent_bits].all()
        for each in formats
    ]
    field = Signal(max(each.exponent_bits for each in formats), name="place_field")
    bias = select(index, [each.bias for each in formats])
    m.d.comb += field.eq(Mux(normal, Mux(normalise, bias, exponent), 0))

    widest = max(each.fraction_bits for each in formats)
    unused = select(index, [widest - each.fraction_bits for each in formats])
    shift = Mux(normal, lead, (1 - lowest).as_unsigned()) + unused
    overflow = normal & ~normalise & select(index, too_large)
    return Placed(number, formats, index, field, overflow, shift)


def pack(m: Module, placed: Placed, *, nearest: Value = _YES, away: Value = _NO) -> Value:
    """The rounded number's encoding, zero-extended.

    With `nearest`, a tie goes `away` from zero or else to even. Without it, anything inexact goes
    `away` from zero or else towards it.
    """
    number, formats, index = placed.number, placed.formats, placed.index
    kept = max(each.fraction_bits for each in formats) + 1
    padded = number.significand.shift_left(kept)
    shifted = shift_right_sticky(m, "pack_shifted", padded, placed.shift, kept)
    sticky, half, fraction = shifted[0], shifted[1], shifted[2:]
    up = Mux(nearest, half & (sticky | fraction[0] | away), away & (half | sticky))

    # A carry out of the fraction raises the exponent, as far as infinity.
    truncated = [
        Cat(fraction[: each.fraction_bits], placed.field[: each.exponent_bits]) for each in formats
    ]
    rounded = (select(index, truncated) + up)[:-1]
    infinite = named(m, "pack_infinite", number.infinite | nearest | away)
    limit = select(index, [Mux(infinite, each.infinity, each.infinity - 1) for each in formats])
    magnitude = Mux(number.infinite | placed.overflow, limit, rounded)
    sign = Mux(number.sign, select(index, [each.sign for each in formats]), 0)
    return Mux(number.nan, select(index, [each.nan for each in formats]), sign | magnitude)
