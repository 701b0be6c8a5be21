"""The matrix unit's cell, which makes one element of Dst in a cycle."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from amaranth import Cat, Const, Module, Mux, Value
from amaranth.lib import data, enum
from amaranth.lib.wiring import In, Out, Signature

from waferlab.firmware.floats import F32
from waferlab.firmware.tensix.commands import FACE_SIDE
from waferlab.hdl.lib.block import Block
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named
from waferlab.hdl.tensix.compute.numbers import (
    exponent_of,
    greatest,
    largest,
    normalise,
    significand_of,
    tree,
)
from waferlab.hdl.tensix.compute.rows import HALF_BITS, HALF_ROW, SRC_BITS, pieces

A_SLICE, B_SLICE = 5, 7  # the multipliers' widths
_GROUP = 8  # products that share an exponent
_SUM_BITS = 16  # with the sign
_BELOW = 32 - SRC_BITS  # the bits of an f32 under a sum's last place


class Mode(enum.Enum, shape=3):
    DOT = 0
    MULTIPLY = 1
    ADD = 2
    SUBTRACT = 3
    COPY_A = 4
    COPY_B = 5
    COPY_BOTH = 6
    MAX = 7


CONTROL = data.StructLayout({"mode": Mode, "phase": 2, "wide": 1, "accumulate": 1, "blank": 1})


def factor_of_a(number: Value, second: Value) -> Value:
    """An element of SrcA with one slice in place of its fraction. Its last bit is in neither."""
    bits = significand_of(number)
    return Cat(Mux(second, bits[1:6], bits[6:]), Const(0, B_SLICE - A_SLICE), number[-9:])


def factor_of_b(number: Value, second: Value) -> Value:
    bits = significand_of(number)
    return Cat(Mux(second, bits[:4].shift_left(3), bits[4:]), number[-9:])


class _Term(NamedTuple):
    negative: Value
    exponent: Value
    magnitude: Value


class _Sum(NamedTuple):
    """`value` is in two's complement. Its bit 10 weighs as much as that exponent's hidden one."""

    exponent: Value
    value: Value


def _shift_rounding(value: Value, distance: Value) -> Value:
    """Right, with ties upwards."""
    return ((value.shift_left(1) >> distance) + 1).shift_right(1)


def _negated_if(negative: Value, value: Value, bits: int) -> Value:
    return Mux(negative, -value, value)[:bits]


def _padded(value: Value, bits: int) -> Value:
    return Cat(value, Const(0, bits - len(value)))


def _add_terms(m: Module, name: str, terms: Sequence[_Term]) -> _Sum:
    """Each magnitude is rounded to the last place of the term with the largest exponent."""
    top = largest(m, f"{name}_exponent", [term.exponent for term in terms])
    aligned = []
    for index, (negative, exponent, magnitude) in enumerate(terms):
        rounded = _shift_rounding(magnitude, (top - exponent)[: len(top)])
        size = named(m, f"{name}_size{index}", _padded(rounded[: len(magnitude)], _SUM_BITS))
        aligned.append(named(m, f"{name}_term{index}", _negated_if(negative, size, _SUM_BITS)))
    return _Sum(top, tree(m, f"{name}_value", aligned, lambda a, b: (a + b)[:_SUM_BITS]))


def _add_products(m: Module, name: str, pairs: Sequence[tuple[Value, Value]], bias: Value) -> _Sum:
    terms = []
    for index, (a, b) in enumerate(pairs):
        # A zero factor gives the exponent 0, so its product is shifted out or the sum is flushed.
        exponents = exponent_of(a), exponent_of(b)
        exponent = Mux(exponents[0].any() & exponents[1].any(), exponents[0] + exponents[1], 0)
        exponent = named(m, f"{name}_exponents{index}", exponent)
        terms.append(_Term(a[-1] ^ b[-1], exponent, a[:A_SLICE] * b[:B_SLICE]))
    exponent, value = _add_terms(m, name, terms)
    normal = named(m, f"{name}_normal", exponent > bias)
    return _Sum(Mux(normal, (exponent - bias)[: len(exponent)], 0), Mux(normal, value, 0))


def _flushed(number: Value, negate: Any = 0) -> _Term:
    exponent = exponent_of(number)
    return _Term(number[-1] ^ negate, exponent, Mux(exponent.any(), significand_of(number), 0))


def _accumulate(m: Module, sums: Sequence[_Sum], d: Value, wide: Value, erratum: bool) -> Value:
    own = _flushed(d)
    exponents = [named(m, f"sum{index}_exponent", each.exponent) for index, each in enumerate(sums)]
    top = largest(m, "exponent", [own.exponent, *exponents])

    def aligned(name: str, value: Value, exponent: Value) -> Value:
        """For a narrow Dst, the adder has only the upper part."""
        fine = named(m, f"{name}_fine", _shift_rounding(value, (top - exponent)[: len(top)]))
        coarse = ((fine >> _BELOW - 1) + 1).shift_right(1).shift_left(_BELOW)
        return named(m, f"{name}_aligned", Mux(wide, fine, coarse).as_signed())

    own_size = aligned("own", _padded(own.magnitude, 31), own.exponent)[:32]
    total = _negated_if(own.negative, own_size, 32)
    for index, (each, exponent) in enumerate(zip(sums, exponents, strict=True)):
        value = each.value.as_signed().shift_left(_BELOW)
        total = (total + aligned(f"sum{index}", value, exponent))[:32]
    return _encode(m, named(m, "total", total), top, wide, erratum)


def _encode(m: Module, total: Value, exponent: Value, wide: Value, erratum: bool) -> Value:
    """Ties round away from zero, and there are no subnormals and no NaNs."""
    negative = total[-1]
    bits, zeros = normalise(m, "size", named(m, "size", _negated_if(negative, total, 32)))
    rounded = named(m, "rounded", bits[:31] + Mux(wide, 1 << 7, 1 << 23))
    # Silicon counts leading sign bits, and -1 has no other. It comes out 2^27 times too large.
    distance = Mux(total.all(), 4, zeros) if erratum else zeros
    field = named(m, "field", exponent + rounded[31] + 8 - distance)
    fraction = Cat(Mux(wide, rounded[8:24], 0), rounded[24:31])
    magnitude = Mux(field >= 255, F32.infinity, Cat(fraction, field[:8]))
    return Mux(total.any() & (field > 0), Cat(magnitude, negative), 0)


def _cell_ports() -> Signature:
    return Signature(
        {
            "control": In(CONTROL),
            "a": pieces(In, HALF_ROW),
            "b": pieces(In, HALF_ROW),
            "x": In(SRC_BITS),
            "y": In(SRC_BITS),
            "d": In(32),
            "result": Out(32),
        }
    )


class Cell(Component):
    """`a` and `b` are the factors of a dot product. `x` and `y` are elements of SrcA and SrcB.

    The arithmetic is that of Wormhole's matrix unit, in one phase.
    """

    def __init__(self, *, erratum: bool) -> None:
        self._erratum = erratum
        super().__init__(_cell_ports())

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        control, x, y = self.control, self.x, self.y
        d = named(m, "own", Mux(control.accumulate, self.d, 0))
        with m.If(~control.blank), m.Switch(control.mode):
            with m.Case(Mode.COPY_A):
                m.d.comb += self.result.eq(x.shift_left(_BELOW))
            with m.Case(Mode.COPY_B):
                m.d.comb += self.result.eq(y.shift_left(_BELOW))
            with m.Case(Mode.COPY_BOTH):
                m.d.comb += self.result.eq(Cat(y[-HALF_BITS:], x[-HALF_BITS:]))
            with m.Case(Mode.MAX):
                new = x.shift_left(_BELOW)
                m.d.comb += self.result.eq(
                    Mux(control.accumulate, greatest(m, "greater", [new, d]), new)
                )
            with m.Default():
                total = _accumulate(m, self._sums(m), d, control.wide, self._erratum)
                m.d.comb += self.result.eq(total)
        return m

    def _sums(self, m: Module) -> list[_Sum]:
        mode, phase = self.control.mode, self.control.phase
        bias = named(m, "bias", F32.bias + Mux(phase[0], A_SLICE, 0) + Mux(phase[1], B_SLICE, 0))
        a, b = Cat(self.a), Cat(self.b)
        pairs = [(a.word_select(k, 16), b.word_select(k, 16)) for k in range(FACE_SIDE)]
        first = _add_products(m, "first", pairs[:_GROUP], bias)
        second = _add_products(m, "second", pairs[_GROUP:], bias)

        x = named(m, "x_factor", factor_of_a(self.x, phase[0]))
        y = named(m, "y_factor", factor_of_b(self.y, phase[1]))
        product = _add_products(m, "product", [(x, y)], bias)
        both = _add_terms(m, "both", [_flushed(self.x), _flushed(self.y, mode == Mode.SUBTRACT)])

        def either(condition: Value, one: _Sum, other: _Sum) -> _Sum:
            return _Sum(*(Mux(condition, *pair) for pair in zip(one, other, strict=True)))

        dot = named(m, "dot", mode == Mode.DOT)
        element_wise = either(mode == Mode.MULTIPLY, product, both)
        return [either(dot, first, element_wise), either(dot, second, _Sum(Const(0), Const(0)))]


def cell_block(*, erratum: bool) -> Block:
    return Block("matrix_cell", _cell_ports(), partial(Cell, erratum=erratum), combinational=True)
