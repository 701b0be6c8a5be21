"""Normalising, rounding and packing a number."""

from collections.abc import Sequence

from amaranth import Cat, Const, Module, Mux, Value

from waferlab.firmware.floats import FloatFormat
from waferlab.hdl.lib.floating.number import Number
from waferlab.hdl.lib.floating.words import choose, named, shift_right_sticky


class Direction:
    """How to round a magnitude. With no flag set, towards zero."""

    def __init__(self, *, nearest: Value, away: Value) -> None:
        self.nearest = nearest
        self.away = away  # from zero: always, or with `nearest` on a tie, which else goes to even


NEAREST_EVEN = Direction(nearest=Const(1), away=Const(0))


def pack(
    m: Module,
    number: Number,
    lead: Value,
    formats: Sequence[FloatFormat],
    index: Value,
    direction: Direction = NEAREST_EVEN,
) -> Value:
    """`number` rounded to `formats[index]`, zero-extended. `lead` is where its leading one is.

    One shift to the right brings the last place of any format, normal or not, to the same bit.
    """
    top = len(number.significand) - 1
    widest = max(each.fraction_bits for each in formats)

    rebias = choose(index, [each.bias - number.bias - top for each in formats])
    lowest = named(m, "round_lowest", number.exponent + rebias)  # the field if `lead` were 0
    exponent = named(m, "round_exponent", (lowest + lead).as_signed())
    normal = named(m, "round_normal", ~exponent[-1] & exponent.any() & ~number.zero)
    too_large = [
        exponent[each.exponent_bits :].any() | exponent[: each.exponent_bits].all()
        for each in formats
    ]
    overflow = named(m, "round_overflow", normal & choose(index, too_large))

    unused = choose(index, [widest - each.fraction_bits for each in formats])
    amount = Mux(normal, lead, (1 - lowest).as_unsigned()) + unused
    padded = number.significand.shift_left(widest + 1)
    shifted = shift_right_sticky(m, "round_shifted", padded, amount, widest + 1)
    sticky, half, fraction = shifted[0], shifted[1], shifted[2:]
    up = Mux(
        direction.nearest,
        half & (sticky | fraction[0] | direction.away),
        direction.away & (half | sticky),
    )

    # A carry out of the fraction raises the exponent, as far as infinity.
    field = named(m, "round_field", Mux(normal, exponent, 0))
    truncated = [
        Cat(fraction[: each.fraction_bits], (field | Const(0, each.width))[: each.exponent_bits])
        for each in formats
    ]
    rounded = (choose(index, truncated) + up)[:-1]
    infinite = named(m, "round_infinite", number.infinite | direction.nearest | direction.away)
    limit = choose(index, [Mux(infinite, each.infinity, each.infinity - 1) for each in formats])
    magnitude = Mux(number.infinite | overflow, limit, rounded)
    sign = Mux(number.sign, choose(index, [each.sign for each in formats]), 0)
    return Mux(number.nan, choose(index, [each.nan for each in formats]), sign | magnitude)
