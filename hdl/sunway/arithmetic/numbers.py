"""Unpacking, shifting and rounding f64s and f32s, with the exception flags.

Every `Number` here is normalised, and has f64's bias and an exponent in two's complement. What is
rare is chosen by a multiplexer of its own, which lets the engine skip it.
"""

from dataclasses import replace

from amaranth import Cat, Const, Module, Mux, Value

from waferlab.firmware.floats import F32, F64, FloatFormat
from waferlab.hdl.lib.floating.number import Number, unpack
from waferlab.hdl.lib.logic import named

EXPONENT_BITS = 16
FLAG_BITS = 5
_FINE_BITS = 4  # of a distance. Shifts go by whole limbs of the engine, and then within one
_LIMB = 1 << _FINE_BITS
_NO = Const(0)


def flags(
    *,
    inexact: Value = _NO,
    underflow: Value = _NO,
    overflow: Value = _NO,
    by_zero: Value = _NO,
    invalid: Value = _NO,
) -> Value:
    return Cat(inexact, underflow, overflow, by_zero, invalid)


def exponent_of(value: Value) -> Value:
    return value[:EXPONENT_BITS]


def shift_right_jam(m: Module, name: str, value: Value, distance: Value) -> Value:
    """Any ones that fall off set the lowest bit."""
    places = len(value).bit_length()
    distance = named(m, f"{name}_wanted", distance)
    distance = Mux(distance[places:].any(), (1 << places) - 1, distance[:places])
    distance = named(m, f"{name}_distance", distance)
    lost: Value = _NO
    for place in reversed(range(_FINE_BITS, places)):
        step = 1 << place
        lost |= distance[place] & value[:step].any()
        value = named(m, f"{name}_by{step}", Mux(distance[place], value[step:], value))
    shifted = named(m, f"{name}_by1", value.shift_left(_LIMB) >> distance[:_FINE_BITS])
    return named(m, name, shifted[_LIMB:] | (lost | shifted[:_LIMB].any()))


def normalise(m: Module, name: str, value: Value) -> tuple[Value, Value]:
    """The 64 bits from the leading one on, with the rest jammed, and the zeros above that one."""

    def halving(value: Value, places: range) -> tuple[Value, Value]:
        digits: list[Value] = []
        for step in (1 << place for place in reversed(places)):
            digits.insert(0, named(m, f"{name}_lacks{step}", value[-step:] == 0))
            moved = Mux(digits[0], value[:-step].shift_left(step), value)
            value = named(m, f"{name}_by{step}", moved)
        return value, Cat(digits)

    far = named(m, f"{name}_far", value[:-_LIMB].any() & (value[-_LIMB:] == 0))
    moved, limbs = halving(value, range(_FINE_BITS, (len(value) - 1).bit_length()))
    value = named(m, f"{name}_near", Mux(far, moved, value))
    fine = named(m, f"{name}_fine", halving(value[-_LIMB:], range(_FINE_BITS))[1])
    top = value[-64 - _LIMB :]
    shifted = named(m, f"{name}_shifted", (top << fine)[: len(top)])
    lost = shifted[:-64].any() | value[: -len(top)].any()
    zeros = named(m, f"{name}_zeros", Cat(fine, Mux(far, limbs, 0)))
    return named(m, name, shifted[-64:] | lost), zeros


def operand(m: Module, name: str, bits: Value, single: Value) -> Number:
    """An f64, or the f32 in the low bits, with a significand of 53 bits."""
    number = unpack(m, name, bits, (F64, F32), single)
    significand, exponent = number.significand, Cat(number.exponent, Const(0, 5))
    subnormal = named(m, f"{name}_subnormal", ~significand[-1] & ~number.zero)
    padding = 64 - len(significand)
    raised, zeros = normalise(m, f"{name}_raised", significand.shift_left(padding))
    return replace(
        number,
        significand=Mux(subnormal, raised[padding:], significand),
        exponent=Mux(subnormal, exponent_of(exponent - zeros), exponent),
    ).named(m, f"{name}_whole")


def signals(number: Number) -> Value:
    """Whether an operand is a signalling NaN."""
    return number.nan & ~number.significand[-2]


def rounds_up(mode: Value, sign: Value, bits: Value, last: int) -> Value:
    """Whether a magnitude grows, when it is rounded to end at its bit `last`."""
    odd, half, sticky = bits[last], bits[last - 1], bits[: last - 1].any()
    directed = _away(mode, sign) & (half | sticky)
    return Mux(mode[:2].any(), directed, half & (sticky | odd | mode[2]))


def _away(mode: Value, sign: Value) -> Value:
    """RUP for a positive number, or RDN for a negative one."""
    return mode[1] & (mode[0] ^ sign)


def rounded(m: Module, number: Number, single: Value, mode: Value) -> tuple[Value, Value]:
    """The encoding of a number with 64 bits of significand, and the flags that rounding raises."""
    last, sign = 63 - F64.fraction_bits, number.sign
    unused = F64.fraction_bits - F32.fraction_bits
    bits = number.significand
    bits = named(m, "round_bits", Mux(single, bits[unused:] | bits[:unused].any(), bits))
    exponent = exponent_of(number.exponent - Mux(single, F64.bias - F32.bias, 0))
    exponent = named(m, "round_exponent", exponent)
    finite = named(m, "round_finite", ~(number.zero | number.infinite | number.nan))
    low = named(m, "round_low", finite & (exponent[-1] | (exponent == 0)))
    lowered = shift_right_jam(m, "round_lowered", bits, exponent_of(1 - exponent))
    placed = named(m, "round_placed", Mux(low, lowered, bits))
    field = named(m, "round_field", Mux(low, 0, exponent))
    up = named(m, "round_up", rounds_up(mode, sign, placed, last))
    inexact = named(m, "round_inexact", finite & placed[:last].any())

    def encode(fmt: FloatFormat) -> tuple[Value, Value, Value]:
        fraction = slice(last, last + fmt.fraction_bits)
        # A carry out of the fraction raises the exponent.
        magnitude = Cat(placed[fraction], field[: fmt.exponent_bits + 1]) + up
        magnitude = named(m, f"round_{fmt.name}", magnitude[: fmt.width])
        beyond = field[fmt.exponent_bits :].any() | (magnitude[fmt.fraction_bits :] > 2 * fmt.bias)
        overflow = named(m, f"round_{fmt.name}_overflow", finite & beyond)
        infinite = number.infinite | (mode[:2] == 0) | _away(mode, sign)
        limit = Mux(infinite, fmt.infinity, fmt.infinity - 1)
        extreme = Mux(number.nan, fmt.nan, Mux(number.infinite | overflow, limit, 0))
        magnitude = Mux(finite & ~overflow, magnitude[:-1], extreme)
        return Cat(magnitude, sign & ~number.nan), overflow, bits[fraction].all()

    encoding, overflow, brimming = (
        Mux(single, *pair) for pair in zip(encode(F32), encode(F64), strict=True)
    )
    # Tininess is judged after rounding as if the exponent had no lower limit.
    escapes = (exponent == 0) & brimming & rounds_up(mode, sign, bits, last)
    overflow = named(m, "round_overflow", overflow)
    underflow = Mux(low, inexact & ~escapes, 0)
    return encoding, flags(inexact=inexact | overflow, underflow=underflow, overflow=overflow)
