"""Normalising, rounding and packing a number, in two steps with room for registers between."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from amaranth import Cat, Const, Module, Mux, Signal, Value

from waferlab.firmware.floats import FloatFormat
from waferlab.hdl.lib.floating.number import Number
from waferlab.hdl.lib.floating.words import Shifter, registered, shift_right_sticky
from waferlab.hdl.lib.logic import named, select

_YES, _NO = Const(1), Const(0)


@dataclass(frozen=True, eq=False)
class Placed:
    """A number, and where it falls in `formats[index]`."""

    number: Number
    formats: Sequence[FloatFormat]
    index: Value
    normal: Value
    field: Value  # the exponent field before rounding, less `normal`
    overflow: Value
    shift: Value

    def registered(self, m: Module, name: str, enable: Value) -> Placed:
        return replace(
            self,
            number=self.number.registered(m, name, enable),
            index=registered(m, f"{name}_index", self.index, enable),
            normal=registered(m, f"{name}_normal", self.normal, enable),
            field=registered(m, f"{name}_field", self.field, enable),
            overflow=registered(m, f"{name}_overflow", self.overflow, enable),
            shift=registered(m, f"{name}_shift", self.shift, enable),
        )


class Floor(NamedTuple):
    """Where the subnormals begin, which does not depend on the significand's value."""

    least_lead: Value  # the lowest position of a normal number's leading one
    subnormal_shift: Value


def floor_of(m: Module, number: Number, formats: Sequence[FloatFormat], index: Value) -> Floor:
    top = len(number.significand) - number.significand.shape().signed - 1
    origin = select(index, [1 + number.bias + top - each.bias for each in formats])
    least = named(m, "place_least", origin - number.exponent)
    shift = named(m, "place_down", least[:-1] + _unused(formats, index))
    bits = (len(number.significand) + _kept(formats)).bit_length()
    return Floor(least, Mux(shift[bits:].any(), -1, shift)[:bits])


def _kept(formats: Sequence[FloatFormat]) -> int:
    """The bits that the shift brings down: the widest fraction, and half its last place."""
    return max(each.fraction_bits for each in formats) + 1


def _unused(formats: Sequence[FloatFormat], index: Value) -> Value:
    return select(index, [_kept(formats) - 1 - each.fraction_bits for each in formats])


def place(
    m: Module,
    number: Number,
    lead: Value,
    formats: Sequence[FloatFormat],
    index: Value,
    *,
    normalise: Value = _NO,
    floor: Floor | None = None,
) -> Placed:
    """`lead` is `leading_one` of the significand, and `floor` may have been found earlier.

    One shift to the right brings the last place of any format, normal or not, to the same bit.
    With `normalise`, the leading one weighs 1 whatever the exponent.
    """
    least, subnormal_shift = floor or floor_of(m, number, formats, index)
    excess = named(m, "place_excess", lead - least)
    large = named(m, "place_large", ~excess[-1] | normalise)
    normal = named(m, "place_normal", large & ~number.zero)
    too_large = [
        excess[each.exponent_bits :].any() | excess[1 : each.exponent_bits].all()
        for each in formats
    ]
    field = Signal(max(each.exponent_bits for each in formats), name="place_field")
    of_one = select(index, [each.bias - 1 for each in formats])
    m.d.comb += field.eq(Mux(normal, Mux(normalise, of_one, excess), 0))

    shift = Mux(large, lead + _unused(formats, index), subnormal_shift)
    overflow = normal & ~normalise & select(index, too_large)
    return Placed(number, formats, index, normal, field, overflow, shift)


def pack(
    m: Module,
    placed: Placed,
    *,
    nearest: Value = _YES,
    away: Value = _NO,
    shifter: Shifter = shift_right_sticky,
) -> Value:
    """The rounded number's encoding, zero-extended.

    With `nearest`, a tie goes `away` from zero or else to even. Without it, anything inexact goes
    `away` from zero or else towards it.

    Of a signed significand only the size counts. It must be rounded to nearest even, and by a
    `shifter` that keeps signs.
    """
    number, formats, index = placed.number, placed.formats, placed.index
    kept = _kept(formats)
    shifted = shifter(m, "pack_shifted", number.significand.shift_left(kept), placed.shift, kept)
    sticky, half, fraction = shifted[0], shifted[1], shifted[2:]
    up = Mux(nearest, half & (sticky | fraction[0] | away), away & (half | sticky))
    if number.significand.shape().signed:
        # -(n + up) is ~n + (1 - up), so the adder that rounds also negates.
        negative = number.significand[-1]
        fraction, up = named(m, "pack_fraction", Mux(negative, ~fraction, fraction)), up ^ negative

    # The leading one raises the exponent, as may a carry out of the fraction, as far as infinity.
    truncated = [
        Cat(fraction[: each.fraction_bits], placed.field[: each.exponent_bits]) for each in formats
    ]
    leading = Mux(placed.normal, select(index, [1 << each.fraction_bits for each in formats]), 0)
    rounded = (select(index, truncated) + (leading | up))[:-1]
    infinite = named(m, "pack_infinite", number.infinite | nearest | away)
    limit = select(index, [Mux(infinite, each.infinity, each.infinity - 1) for each in formats])
    magnitude = Mux(number.infinite | placed.overflow, limit, rounded)
    sign = Mux(number.sign, select(index, [each.sign for each in formats]), 0)
    return Mux(number.nan, select(index, [each.nan for each in formats]), sign | magnitude)
