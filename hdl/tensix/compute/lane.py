"""A lane of the vector unit, in two stages."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, enum
from amaranth.lib.wiring import In, Out, Signature

from waferlab.firmware.floats import F32
from waferlab.firmware.tensix.commands import TILE_SIDE, Function
from waferlab.hdl.lib.block import Block
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.floating.fma import add, adder_window, multiply
from waferlab.hdl.lib.floating.number import Number
from waferlab.hdl.lib.floating.words import negate_if
from waferlab.hdl.lib.logic import named
from waferlab.hdl.tensix.compute.decode import OPERAND_NAMES
from waferlab.hdl.tensix.compute.numbers import (
    exponent_of,
    from_f32,
    is_nan,
    normalise,
    precedes,
    significand_of,
    to_bf16,
    to_f32,
    to_nearest_even,
)

_WINDOW = adder_window(F32, F32, F32, F32)
SUM_BITS = _WINDOW + 2  # with a carry and a sticky bit
_SUM_BIAS = 2 * F32.bias - 2
_TOP_EXPONENT = F32.bias + 31  # of a number whose leading one is an integer's bit 31


class Origin(enum.Enum, shape=2):
    REGISTER = 0
    PREVIOUS = 1  # the result of the instruction before, which is not yet in its register
    VALUE = 2


CONTROL = data.StructLayout(
    {"function": 5, "negate_product": 1, "negate_c": 1, **dict.fromkeys(OPERAND_NAMES, Origin)}
)
# The rest of an FMA's unrounded sum.
SCALE = data.StructLayout({"exponent": 9, "sign": 1, "zero": 1, "infinite": 1, "nan": 1})


def _to_float(m: Module, integer: Value) -> tuple[Value, Value]:
    """Also gives the leading zeros of its magnitude."""
    bits, zeros = normalise(m, "magnitude", integer)
    unrounded = named(m, "unrounded", Cat(bits[:31], (_TOP_EXPONENT - zeros)[:8]))
    return Mux(bits[31], to_nearest_even(unrounded, 8)[:31], 0), zeros + ~bits[31]


def _to_integer(m: Module, number: Value) -> Value:
    exponent, negative = exponent_of(number), number[-1]
    whole = significand_of(number).shift_left(8) >> (_TOP_EXPONENT - exponent)[:8]
    nearest = Mux(negative & ~is_nan(number), 1 << 31, (1 << 31) - 1)
    return Mux(exponent >= _TOP_EXPONENT, nearest, negate_if(negative, named(m, "whole", whole)))


def _functions(m: Module, function: Value, a: Value, b: Value, c: Value) -> dict[Function, Any]:
    """Those that need only their operands, but for FMA."""
    ordered = named(m, "ordered", ~is_nan(a) & ~is_nan(b))
    zeros = named(m, "both_zero", (a | b)[:31] == 0)
    below = named(m, "below", precedes(a, b))
    equal = named(m, "equal", a == b)
    negative = named(m, "negative_integer", a[-1] & (function == Function.TO_FLOAT))
    converted, leading = _to_float(m, named(m, "magnitude", negate_if(negative, a)))
    comparisons = {
        Function.EQUAL: equal,
        Function.LESS: a.as_signed() < b.as_signed(),
        Function.LESS_UNSIGNED: a < b,
        Function.FLOAT_EQUAL: ordered & (equal | zeros),
        Function.FLOAT_LESS: ordered & below & ~zeros,
        Function.FLOAT_AT_MOST: ordered & (below | equal | zeros),
    }
    return {
        Function.STORE: Cat(Const(0, 16), to_bf16(a)),
        Function.STORE_RAW: a,
        Function.ADD: a + b,
        Function.SUBTRACT: a - b,
        Function.MULTIPLY: a * b,
        Function.AND: a & b,
        Function.OR: a | b,
        Function.XOR: a ^ b,
        Function.SHIFT_LEFT: a << b[:5],
        Function.SHIFT_RIGHT: a >> b[:5],
        Function.SHIFT_SIGNED: a.as_signed() >> b[:5],
        **{each: Mux(holds, (1 << 32) - 1, 0) for each, holds in comparisons.items()},
        Function.FLOAT_MIN: Mux(below, a, b),
        Function.FLOAT_MAX: Mux(below, b, a),
        Function.SELECT: Mux(a.any(), b, c),
        Function.TO_FLOAT: Cat(converted, negative),
        Function.TO_INTEGER: _to_integer(m, a),
        Function.LEADING_ZEROS: leading,
    }


def _lane_ports() -> Signature:
    return Signature(
        {
            "control": In(CONTROL),
            **dict.fromkeys(OPERAND_NAMES, In(32)),
            "previous": In(32),
            "value": In(32),
            "loaded": In(32),
            "index": In(range(TILE_SIDE**2)),
            "result": Out(SUM_BITS),
            "scale": Out(SCALE),
        }
    )


class Lane(Component):
    """An FMA leaves its sum unrounded, in `result` and `scale`. All else ends in 32 bits of it."""

    def __init__(self) -> None:
        super().__init__(_lane_ports())

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        function = self.control.function
        a, b, c = (self._operand(m, name) for name in OPERAND_NAMES)
        results = {Function.LOAD: self.loaded, Function.INDEX: self.index}
        results |= _functions(m, function, a, b, c)
        plain = Signal(32)
        with m.Switch(function):
            for each, result in results.items():
                with m.Case(each):
                    m.d.comb += plain.eq(result)

        total = self._multiply_add(m, a, b, c)
        with m.If(function == Function.FMA):
            m.d.comb += self.result.eq(total.significand)
            m.d.comb += [self.scale[name].eq(getattr(total, name)) for name in SCALE.members]
        with m.Else():
            m.d.comb += self.result.eq(plain)
        return m

    def _operand(self, m: Module, name: str) -> Signal:
        origin = self.control[name]
        held = Mux(origin == Origin.PREVIOUS, self.previous, getattr(self, name))
        return named(m, f"operand_{name}", Mux(origin == Origin.VALUE, self.value, held))

    def _multiply_add(self, m: Module, a: Value, b: Value, c: Value) -> Number:
        first = from_f32(m, "first", Cat(a[:-1], a[-1] ^ self.control.negate_product))
        return add(
            m,
            multiply(first, from_f32(m, "second", b)).named(m, "product"),
            from_f32(m, "third", Cat(c[:-1], c[-1] ^ self.control.negate_c)),
            window=_WINDOW,
            staged=lambda name, value: named(m, f"add_{name}", value),
        )


def _rounder_ports() -> Signature:
    return Signature({"sum": In(SUM_BITS), "scale": In(SCALE), "result": Out(32)})


class Rounder(Component):
    """The second stage of an FMA."""

    def __init__(self) -> None:
        super().__init__(_rounder_ports())

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        wires = {name: self.scale[name] for name in SCALE.members}
        m.d.comb += self.result.eq(to_f32(m, Number(**wires, significand=self.sum, bias=_SUM_BIAS)))
        return m


LANE = Block("vector_lane", _lane_ports(), Lane, combinational=True)
ROUNDER = Block("vector_rounder", _rounder_ports(), Rounder, combinational=True)
