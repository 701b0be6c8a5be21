"""One lane of multiply-add and conversion, as a single piece of combinational logic."""

from dataclasses import replace
from typing import Any

from amaranth import Cat, Const, Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.floats import F32, F64
from waferlab.firmware.riscv.rv32 import Rounding
from waferlab.hdl.lib.block import Block
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.floating.number import Number
from waferlab.hdl.lib.logic import named
from waferlab.hdl.sunway.arithmetic.numbers import (
    FLAG_BITS,
    exponent_of,
    flags,
    normalise,
    operand,
    rounded,
    rounds_up,
    shift_right_jam,
    signals,
)

# With none of these the lane makes a * b + c.
CONTROLS = (
    "adds_b",  # a * c + b
    "no_factor",  # the product is a alone
    "no_addend",
    "negates_product",
    "negates_addend",
    "converts",  # b, and nothing else
    "from_integer",
    "to_integer",
    "unsigned",
    "a_single",  # it has 32 bits, which lie lowest
    "b_single",
    "single",  # c and the result
)
_WINDOW = 112  # bits of the adder: a carry, the product, and 5 below it


def _ports() -> wiring.Signature:
    return wiring.Signature(
        {
            **{name: In(1) for name in CONTROLS},
            **{name: In(64) for name in "abc"},
            "mode": In(3),
            "result": Out(64),
            "flags": Out(FLAG_BITS),
        }
    )


def _either(condition: Value, yes: Number, no: Number) -> Number:
    number = Number.either(condition, yes, no)
    return replace(number, exponent=exponent_of(number.exponent))


class Lane(Component):
    """An f32 result has zeros above it, and a 32-bit integer has its top bit."""

    def __init__(self) -> None:
        super().__init__(_ports())

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        one = Mux(self.b_single, F32.one, F64.one)
        factor = named(m, "factor", Mux(self.adds_b, Mux(self.no_factor, one, self.c), self.b))
        addend = named(m, "addend", Mux(self.no_addend, 0, Mux(self.adds_b, self.b, self.c)))
        x = operand(m, "x", self.a, self.a_single)
        y = operand(m, "y", factor, self.b_single)
        z = operand(m, "z", addend, Mux(self.adds_b, self.b_single, self.single))
        total, invalid = self._multiply_add(m, x, y, z)

        converted = _either(self.from_integer, self._from_integer(m), y)
        number = _either(self.converts, converted, total).named(m, "exact")
        invalid = Mux(self.converts, ~self.from_integer & signals(y), invalid)
        encoding, raised = rounded(m, number, self.single, self.mode)
        integer, integer_flags = self._to_integer(m, y)
        m.d.comb += [
            self.result.eq(Mux(self.to_integer, integer, encoding)),
            self.flags.eq(Mux(self.to_integer, integer_flags, raised | flags(invalid=invalid))),
        ]
        return m

    def _multiply_add(self, m: Module, x: Number, y: Number, z: Number) -> tuple[Number, Value]:
        """The unrounded result, and whether the operation is invalid.

        The term with the greater exponent sits at the top, and the other is shifted right. That one
        loses bits only once it is too small to cancel more than one place.
        """
        precision = len(x.significand)
        raised = x.significand.shift_left(_WINDOW - 1 - 2 * precision)
        product = Mux(self.no_factor, raised.shift_left(precision - 1), raised * y.significand)
        product = named(m, "product", product)
        sign = named(m, "product_sign", x.sign ^ y.sign ^ self.negates_product)
        zero = named(m, "product_zero", x.zero | y.zero)
        exponent = exponent_of(x.exponent + y.exponent - (F64.bias - 1))
        exponent = named(m, "product_exponent", exponent)

        addend = z.significand.shift_left(len(product) - precision)
        opposed = named(m, "opposed", ~self.no_addend & (sign ^ z.sign ^ self.negates_addend))
        gap = named(m, "gap", exponent_of(z.exponent - exponent))
        swap = named(m, "addend_leads", zero | ~gap[-1] & ~z.zero)
        leading = named(m, "leading", Mux(swap, addend, product))
        lesser = named(m, "lesser", Mux(swap, product, addend))
        trailing = shift_right_jam(m, "trailing", lesser, Mux(swap, gap, exponent_of(-gap)))

        # a - b is the complement of ~a + b, which needs no carry in.
        flip = opposed.replicate(_WINDOW)
        raw = named(m, "sum", ((leading ^ flip) + trailing)[:_WINDOW] ^ flip)
        negative = named(m, "negative", opposed & raw[-1])
        magnitude = named(m, "magnitude", Mux(negative, (0 - raw)[:_WINDOW], raw))
        significand, zeros = normalise(m, "total", magnitude)
        cancelled = named(m, "cancelled", ~significand[-1])
        finite_sign = Mux(
            cancelled & opposed, self.mode == Rounding.RDN, sign ^ opposed & swap ^ negative
        )

        unbounded = named(m, "product_infinite", x.infinite | y.infinite)
        infinite = named(m, "total_infinite", unbounded | z.infinite)
        factor_nan = named(m, "factor_nan", x.nan | y.nan)
        clash = ~factor_nan & unbounded & (zero | z.infinite & ~z.nan & opposed)
        invalid = named(m, "invalid", infinite & (signals(x) | signals(y) | signals(z) | clash))
        total = Number(
            sign=Mux(infinite, sign ^ opposed & ~unbounded, finite_sign),
            exponent=exponent_of(Mux(swap, z.exponent, exponent) + 1 - zeros),
            significand=significand,
            zero=cancelled,
            infinite=infinite,
            nan=infinite & (factor_nan | z.nan | invalid),
            bias=F64.bias,
        )
        return total, invalid

    def _from_integer(self, m: Module) -> Number:
        sign = named(m, "integer_sign", ~self.unsigned & Mux(self.b_single, self.b[31], self.b[63]))
        value = Mux(self.b_single, Cat(self.b[:32], sign.replicate(32)), self.b)
        value = named(m, "integer", value)
        size = named(m, "integer_size", Mux(sign, (0 - value)[:64], value))
        significand, zeros = normalise(m, "integer_raised", size)
        return Number(
            sign=sign,
            exponent=exponent_of(Const(F64.bias + 63, 16) - zeros),
            significand=significand,
            zero=~significand[-1],
            infinite=Const(0),
            nan=Const(0),
            bias=F64.bias,
        )

    def _to_integer(self, m: Module, y: Number) -> tuple[Value, Value]:
        """What does not fit gives the nearer limit, and a NaN gives the greater one."""
        distance = named(m, "point", exponent_of(F64.bias + 63 - y.exponent))
        guarded = y.significand.shift_left(66 - len(y.significand))
        fixed = shift_right_jam(m, "fixed", guarded, distance)
        size = named(m, "whole", fixed[2:] + rounds_up(self.mode, y.sign, fixed, 2))
        negative = named(m, "whole_negative", y.sign & ~y.nan)

        def limit(bits: int) -> Value:
            half = 1 << bits - 1
            unsigned = Mux(negative, 0, 2 * half - 1)
            return Mux(self.unsigned, unsigned, Mux(negative, half, half - 1))

        most = named(m, "most", Mux(self.single, limit(32), limit(64)))
        invalid = named(m, "unfit", y.infinite | distance[-1] | (size > most))
        value = named(m, "fitted", Mux(invalid, most, Mux(negative, 0 - size, size)[:64]))
        result = Mux(self.single, Cat(value[:32], value[31].replicate(32)), value)
        return result, flags(invalid=invalid, inexact=~invalid & fixed[:2].any())


LANE = Block("sunway_lane", _ports(), Lane, combinational=True)
