"""The logic of one lane of the divider: what it does before, in and after its steps."""

from functools import partial
from typing import Any

from amaranth import Cat, Module, Mux
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.floats import F64
from waferlab.hdl.lib.block import Block
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.floating.number import Number
from waferlab.hdl.lib.logic import named
from waferlab.hdl.sunway.arithmetic.numbers import (
    EXPONENT_BITS,
    FLAG_BITS,
    exponent_of,
    flags,
    operand,
    rounded,
    signals,
)

POINT = 55  # the bits after the point, in all the numbers of the recurrence
FOUND_BITS, _REMAINDER_BITS = POINT + 1, POINT + 3
# All about a result that is known before its digits are.
_OUTLINE = data.StructLayout(
    {"exponent": EXPONENT_BITS, "sign": 1, "zero": 1, "infinite": 1, "nan": 1, "flags": FLAG_BITS}
)


def _preparer_ports() -> wiring.Signature:
    return wiring.Signature(
        {
            **{name: In(64) for name in "ab"},
            **{name: In(1) for name in ("single", "root", "reverses")},
            "remainder": Out(_REMAINDER_BITS),
            "divisor": Out(FOUND_BITS),
            "outline": Out(_OUTLINE),
        }
    )


class _Preparer(Component):
    """Scales the operands of b / a, a / b or the root of b, so that the result is from 1 to 2."""

    def __init__(self) -> None:
        super().__init__(_preparer_ports())

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        x = operand(m, "x", named(m, "dividend", Mux(self.reverses, self.a, self.b)), self.single)
        y = operand(m, "y", named(m, "other", Mux(self.reverses, self.b, self.a)), self.single)
        dividend, divisor = (each.significand.shift_left(FOUND_BITS - 53) for each in (x, y))
        doubles = named(m, "doubles", Mux(self.root, ~x.exponent[0], dividend < divisor))
        m.d.comb += [
            self.remainder.eq(Mux(doubles, dividend.shift_left(1), dividend)),
            self.divisor.eq(divisor),
        ]
        outline = self.outline
        with m.If(self.root):
            invalid = named(m, "imaginary", signals(x) | x.sign & ~x.zero & ~x.nan)
            m.d.comb += [
                outline.exponent.eq(exponent_of(x.exponent + F64.bias)[1:]),
                Cat(outline.sign, outline.zero).eq(Cat(x.sign, x.zero)),
                Cat(outline.infinite, outline.nan).eq(Cat(x.infinite, x.nan | invalid)),
                outline.flags.eq(flags(invalid=invalid)),
            ]
        with m.Else():
            undefined = x.zero & y.zero | x.infinite & y.infinite & ~x.nan & ~y.nan
            invalid = named(m, "undefined", signals(x) | signals(y) | undefined)
            m.d.comb += [
                outline.exponent.eq(x.exponent - y.exponent + F64.bias - doubles),
                outline.sign.eq(x.sign ^ y.sign),
                outline.zero.eq(x.zero | y.infinite),
                outline.infinite.eq(x.infinite | y.zero),
                outline.nan.eq(x.nan | y.nan | invalid),
                outline.flags.eq(flags(invalid=invalid, by_zero=y.zero & ~x.zero & ~x.infinite)),
            ]
        return m


def _stepper_ports() -> wiring.Signature:
    return wiring.Signature(
        {
            **{name: In(FOUND_BITS) for name in ("found", "divisor", "place")},
            "remainder": In(_REMAINDER_BITS),
            "root": In(1),
            "next_found": Out(FOUND_BITS),
            "next_remainder": Out(_REMAINDER_BITS),
        }
    )


class _Stepper(Component):
    """Finds `bits` more digits by restoring division, from the one-hot `place` down."""

    def __init__(self, bits: int) -> None:
        self._bits = bits
        super().__init__(_stepper_ports())

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        found, remainder = self.found, self.remainder
        for digit in range(self._bits):
            place = self.place[digit:]
            trial = Mux(self.root, found.shift_left(1) | place, self.divisor)
            difference = named(m, f"difference{digit}", remainder - trial)
            short = difference[-1]
            found = named(m, f"found{digit}", found | Mux(short, 0, place))
            left = Mux(short, remainder, difference)[: _REMAINDER_BITS - 1]
            remainder = named(m, f"remainder{digit}", left.shift_left(1))
        m.d.comb += [self.next_found.eq(found), self.next_remainder.eq(remainder)]
        return m


def _finisher_ports() -> wiring.Signature:
    return wiring.Signature(
        {
            "found": In(FOUND_BITS),
            "outline": In(_OUTLINE),
            **{name: In(1) for name in ("inexact", "single")},
            "mode": In(3),
            "result": Out(64),
            "flags": Out(FLAG_BITS),
        }
    )


class _Finisher(Component):
    def __init__(self) -> None:
        super().__init__(_finisher_ports())

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        known = {name: self.outline[name] for name in _OUTLINE.members if name != "flags"}
        significand = self.found.shift_left(64 - FOUND_BITS) | self.inexact
        number = Number(**known, significand=significand, bias=F64.bias)
        encoding, raised = rounded(m, number, self.single, self.mode)
        m.d.comb += [self.result.eq(encoding), self.flags.eq(raised | self.outline.flags)]
        return m


PREPARER = Block("sunway_divide_preparer", _preparer_ports(), _Preparer, combinational=True)
FINISHER = Block("sunway_divide_finisher", _finisher_ports(), _Finisher, combinational=True)


def stepper(bits: int) -> Block:
    make = partial(_Stepper, bits)
    return Block(f"sunway_divide_stepper{bits}", _stepper_ports(), make, combinational=True)
