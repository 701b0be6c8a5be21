"""Fused multiply-add."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib.wiring import In, Out

from waferlab.firmware.floats import FloatFormat
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.floating.multipliers import (
    Distance,
    decode_distance,
    shift_by,
    shift_by_multiplying,
    wide_product,
)
from waferlab.hdl.lib.floating.number import Number, unpack
from waferlab.hdl.lib.floating.rounding import Floor, floor_of, pack, place
from waferlab.hdl.lib.floating.words import (
    leading_one,
    negate_if,
    registered,
    shift_right_sticky,
)
from waferlab.hdl.lib.logic import named

FMA_LATENCY = 2
_OPERANDS = "a", "b", "c"
_NO = Const(0)

_Stager = Callable[[str, Value], Signal]


def adder_window(a: FloatFormat, b: FloatFormat, c: FloatFormat, result: FloatFormat) -> int:
    """How many bits the adder needs for the sum to round as the exact one would.

    The term with the greater exponent sits at the top and the other is shifted right. That one may
    lose bits only once it is too small to cancel more than one place. Subnormal operands are not
    normalised, so their leading zeros count too, but only down to the result's last place.
    """
    product_bits = a.fraction_bits + b.fraction_bits + 2
    addend_bits = c.fraction_bits + 1

    def below(zeros: int, other_bits: int) -> int:
        return zeros + 1 + max(other_bits, result.fraction_bits + 2)

    def down_to_last_place(exponent: int) -> int:
        return exponent - (1 - result.bias) + result.fraction_bits + 2

    def one_subnormal(small: FloatFormat, other: FloatFormat) -> int:
        highest = 2 - small.bias + other.bias
        return min(below(1 + small.fraction_bits, addend_bits), down_to_last_place(highest))

    both_subnormal = below(1 + a.fraction_bits + b.fraction_bits, addend_bits)
    return max(
        below(0, product_bits),
        min(below(c.fraction_bits, product_bits), down_to_last_place(1 - c.bias)),
        one_subnormal(a, b),
        one_subnormal(b, a),
        min(both_subnormal, down_to_last_place(3 - a.bias - b.bias)),
    )


class FusedMultiplyAdd(Component):
    """a * b + c, rounded once to nearest even, `FMA_LATENCY` cycles after `valid`; one a cycle.

    Each operand and the result has its own formats, among which its `_format` member chooses. A
    narrower format sits in the low bits; the rest are ignored, or zero in the result. The inputs
    may come late in their cycle, and `result` comes late in its own and stays until the next one.
    An idle unit changes no state.

    The adder is wide enough for any operands in `mixes`: formats for a, b, c and the result, by
    default every combination. Three inputs put the same hardware to other uses:

    | input | needs | result |
    |---|---|---|
    | `scale` | a zero term | multiplied by 2 to that power |
    | `normalise` | a zero term | its significand, from 1 up to 2; zeros and infinities stay |
    | `maximum` | b = 1; a and c in one format | the greater of them: +0 beats -0, all beat NaN |
    """

    def __init__(
        self,
        *,
        a: Sequence[FloatFormat],
        b: Sequence[FloatFormat],
        c: Sequence[FloatFormat],
        result: Sequence[FloatFormat],
        mixes: Sequence[Sequence[FloatFormat]] = (),
    ) -> None:
        self.formats = {"a": tuple(a), "b": tuple(b), "c": tuple(c), "result": tuple(result)}
        self._mixes = mixes or list(product(*self.formats.values()))
        for name, formats in self.formats.items():
            if not formats:
                raise ValueError(f"{name} needs at least one format")
        widths = {name: max(each.width for each in own) for name, own in self.formats.items()}
        super().__init__(
            {
                "valid": In(1),
                "scale": In(signed(16)),
                "normalise": In(1),
                "maximum": In(1),
                **{name: In(widths[name]) for name in _OPERANDS},
                **{f"{name}_format": In(range(len(self.formats[name]))) for name in _OPERANDS},
                "result": Out(widths["result"]),
                "result_format": In(range(len(result))),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        adding = Signal()
        m.d.sync += adding.eq(self.valid)

        a, b, c = (
            unpack(
                m, name, getattr(self, name), self.formats[name], getattr(self, f"{name}_format")
            )
            for name in "abc"
        )
        exact = wide_product(m, "product", a.significand, b.significand)
        total, subtract = _signed_sum(
            m,
            replace(multiply(a, b), significand=exact).named(m, "product"),
            c,
            addend_wins=_beats(m, c, a),
            maximum=self.maximum,
            window=max(adder_window(*formats) for formats in self._mixes),
            staged=lambda name, value: registered(m, f"add_{name}", value, self.valid),
            by_multiplying=True,
        )
        scale = registered(m, "add_scale", self._clamped_scale(), self.valid)
        total = replace(total, exponent=total.exponent + scale)
        normalise = registered(m, "add_normalise", self.normalise, self.valid)
        index = registered(m, "add_format", self.result_format, self.valid)
        formats = self.formats["result"]

        def staged(name: str, value: Value) -> Signal:
            return registered(m, f"round_{name}", value, adding)

        floor = Floor(*map(staged, Floor._fields, floor_of(m, total, formats, index)))
        lead = staged("lead", leading_one(m, "total_lead", total.significand))
        total = total.registered(m, "round", adding)
        zero = named(m, "cancelled", Cat(lead, total.significand[0], total.significand[-1]) == 0)
        placed = place(
            m,
            _with_zero(total, zero, staged("subtract", subtract)),
            lead,
            formats,
            staged("format", index),
            normalise=staged("normalise", normalise),
            floor=floor,
        )
        m.d.comb += self.result.eq(pack(m, placed, shifter=shift_by_multiplying))
        return m

    def _clamped_scale(self) -> Value:
        """Four times the bias already takes any number to zero or infinity."""
        bits = 1 + max(each.exponent_bits for formats in self.formats.values() for each in formats)
        negative, high = self.scale[-1], self.scale[bits:]
        fits = high.all() | ~high.any()
        low = Mux(fits, self.scale[:bits], Mux(negative, 0, (1 << bits) - 1))
        clamped: Value = Cat(low, negative).as_signed()
        return clamped


def add(m: Module, term: Number, addend: Number, *, window: int, staged: _Stager) -> Number:
    """The unrounded sum, in an adder of at least `window` bits.

    What the comparison of the exponents hands to the adder passes through `staged`, with its name.
    """
    total, subtract = _signed_sum(
        m, term, addend, window=window, staged=staged, by_multiplying=False
    )
    raw, negative = total.significand[:-1], total.significand[-1]
    total = replace(total, significand=named(m, "magnitude", negate_if(negative, raw)))
    return _with_zero(total, named(m, "cancelled", raw == 0), subtract)


def _with_zero(total: Number, zero: Value, subtract: Value) -> Number:
    """Terms that cancel make +0."""
    return replace(total, zero=zero, sign=total.sign & ~(zero & subtract & ~total.infinite))


def _signed_sum(
    m: Module,
    term: Number,
    addend: Number,
    *,
    window: int,
    staged: _Stager,
    by_multiplying: bool,
    maximum: Value = _NO,
    addend_wins: Value = _NO,
) -> tuple[Number, Value]:
    """A sum with a signed significand, yet to go through `_with_zero`, and whether it subtracts."""
    addend_exponent = named(m, "addend_exponent", addend.exponent + (term.bias - addend.bias))
    gap = named(m, "gap", addend_exponent - term.exponent)
    # For a maximum, the loser is shifted so far that rounding drops it.
    addend_leads = Mux(maximum, addend_wins, term.zero | ~gap[-1] & ~addend.zero)
    addend_leads = named(m, "addend_leads", addend_leads)
    opposed = named(m, "opposed", (term.sign ^ addend.sign) & ~maximum)
    term_infinite = named(m, "term_counts_infinite", term.infinite & ~(maximum & addend_wins))
    addend_infinite = addend.infinite & (~maximum | addend_wins)
    addend_infinite = named(m, "addend_counts_infinite", addend_infinite)
    addend_signs = addend_infinite | addend_leads & ~term_infinite
    invalid = term.nan | addend.nan | term.infinite & addend.infinite & opposed

    subtract = staged("subtract", opposed)
    # ~gap is one short of -gap, so the addend starts one place down when it trails.
    distance = Mux(gap[-1], ~gap[:-1], gap[:-1])
    distance = named(m, "distance", Mux(maximum, (1 << len(distance)) - 1, distance))
    sign = staged("sign", Mux(addend_signs, addend.sign, term.sign))
    infinite = staged("infinite", term_infinite | addend_infinite)
    nan = staged("nan", Mux(maximum, term.nan & addend.nan, invalid))
    exponent = staged("exponent", Mux(addend_leads, addend_exponent, term.exponent))

    width = max(window, len(term.significand), len(addend.significand) + 1)

    def aligned(name: str, number: Number, present: Value) -> Value:
        """A term has registers for each role, since their own clear is cheaper than a swap."""
        value = staged(name, Mux(present, number.significand, 0))
        return value.shift_left(width - len(value))

    leading = aligned("leading_product", term, ~addend_leads)
    leading |= aligned("leading_addend", addend, addend_leads)
    lesser = aligned("trailing_product", term, addend_leads)
    lesser |= aligned("trailing_addend", addend, ~addend_leads)[1:]
    lesser = named(m, "lesser", lesser)
    if by_multiplying:
        decoded = decode_distance(m, "trailing", distance, width)
        decoded = Distance(*map(staged, decoded._fields, decoded))
        trailing = shift_by(m, "trailing", lesser, decoded, width)
    else:
        trailing = shift_right_sticky(m, "trailing", lesser, staged("distance", distance), width)

    flipped = Mux(subtract, ~trailing, trailing)
    raw = (Cat(subtract, Const(0), leading) + Cat(subtract, flipped, subtract))[1:-1]
    raw = named(m, "sum", raw)
    negative = named(m, "negative", subtract & raw[-1])
    total = Number(
        sign=sign ^ negative & ~infinite,
        exponent=exponent,
        significand=named(m, "signed_sum", Cat(raw, negative).as_signed()),
        zero=_NO,
        infinite=infinite,
        nan=nan,
        bias=term.bias - 1,  # the carry is now the top bit
    )
    return total, subtract


def _beats(m: Module, x: Number, y: Number) -> Value:
    """Whether x is the maximum of two numbers that had the same format. Either, if they tie."""
    width, bias = max(len(x.significand), len(y.significand)), max(x.bias, y.bias)
    x_size, y_size = (
        Cat(
            each.significand.shift_left(width - len(each.significand)),
            each.exponent + (bias - each.bias),
        )
        for each in (x, y)
    )
    larger = (y_size - x_size)[-1]
    greater = Mux(x.sign == y.sign, larger ^ x.sign, y.sign)
    return named(m, "addend_wins", y.nan | ~x.nan & greater)


def multiply(a: Number, b: Number) -> Number:
    return Number(
        sign=a.sign ^ b.sign,
        exponent=a.exponent + b.exponent,
        significand=a.significand * b.significand,
        zero=a.zero | b.zero,
        infinite=a.infinite | b.infinite,
        nan=a.nan | b.nan | a.infinite & b.zero | a.zero & b.infinite,
        bias=a.bias + b.bias - 1,
    )
