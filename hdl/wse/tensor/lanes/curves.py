"""exp2, log2 and the reciprocals, by interpolation in tables."""

from itertools import pairwise

from amaranth import Cat, Const, Module, Mux, Signal, Value

from waferlab.firmware.floats import F32
from waferlab.firmware.wse import curves
from waferlab.hdl.lib.floating.number import Number, unpack
from waferlab.hdl.lib.floating.rounding import pack, place
from waferlab.hdl.lib.floating.words import leading_one, negate_if, registered
from waferlab.hdl.lib.logic import named
from waferlab.hdl.wse.tensor.lanes.decoder import CURVES, Beat, does

# In the order of CURVES, and then the second table of the last.
_TABLES = (curves.EXP2, curves.LOG2, curves.RECIPROCAL, curves.ROOT_EVEN, curves.ROOT_ODD)
_FRACTION = F32.fraction_bits
_WHOLE = 8  # beyond 2^8, exp2 is zero or infinite


def curve(m: Module, beat: Beat) -> Value:
    """The result for element 0, two cycles after the beat."""
    starts = named(m, "starts", beat.valid & beat.operation.asks("curve", does(*CURVES)))
    started = Signal()
    m.d.sync += started.eq(starts)

    def staged(name: str, value: Value) -> Signal:
        return registered(m, name, value, starts)

    asked = [beat.operation.asks(each.name.lower(), does(each)) for each in CURVES]
    operand = unpack(m, "operand", beat.src1[:32], [F32], Const(0))
    table, fraction, exponent, huge = _reduce(m, operand, *asked)
    exponent, huge = staged("exponent", exponent), staged("huge", huge)
    function, x = staged("function", Cat(asked)), operand.registered(m, "x", starts)
    exp2, log2, root = function[0], function[1], function[3]
    value = _interpolate(m, named(m, "table", table), named(m, "fraction", fraction), starts)

    logarithm = named(m, "logarithm", Cat(value[: curves.VALUE_BITS], exponent))
    significand = Mux(log2, negate_if(logarithm[-1], logarithm)[:-1], value)
    power = Mux(exp2, exponent, -Mux(root, exponent >> 1, exponent))
    vanishes = named(m, "vanishes", Mux(exp2, huge & x.sign, x.infinite & ~log2))
    significand = named(m, "significand", Mux(vanishes, 0, significand))
    result = Number(
        sign=Mux(log2, logarithm[-1] | x.zero, x.sign & ~exp2),
        exponent=Mux(log2, 0, power),
        significand=significand,
        zero=significand == 0,
        infinite=Mux(exp2, huge & ~x.sign, x.zero | log2 & x.infinite),
        nan=x.nan | (log2 | root) & x.sign & ~x.zero,
        bias=curves.VALUE_BITS + 1 - len(significand),
    ).registered(m, "round", started)
    lead = leading_one(m, "lead", result.significand)
    return named(m, "curve", pack(m, place(m, result, lead, [F32], Const(0))))


def _reduce(
    m: Module, x: Number, exp2: Value, log2: Value, reciprocal: Value, root: Value
) -> tuple[Value, Value, Value, Value]:
    """The table and the fraction to look up, x's exponent or for exp2 its floor, and whether
    that floor overflows."""
    zeros = named(m, "zeros", (_FRACTION - leading_one(m, "x_lead", x.significand))[:5])
    exponent = named(m, "unbiased", (x.exponent - zeros - x.bias)[:9].as_signed())
    fixed, huge = _fixed_point(m, x)
    fraction = Mux(exp2, fixed[:_FRACTION], (x.significand << zeros)[:_FRACTION])
    table = Mux(root, 3 + exponent[0], Cat(log2, reciprocal))
    return table, fraction, Mux(exp2, fixed[_FRACTION:].as_signed(), exponent), huge


def _fixed_point(m: Module, x: Number) -> tuple[Value, Value]:
    """floor(x * 2^23), and whether x is too large for that."""
    distance = named(m, "distance", x.bias + _WHOLE - 1 - x.exponent)
    top = Mux(x.sign, -x.significand, x.significand).shift_left(_WHOLE - 1)
    amount = Mux(distance[5:].any(), 31, distance[:5])
    return named(m, "fixed", top >> amount), distance[-1]


def _interpolate(m: Module, table: Value, fraction: Value, starts: Value) -> Value:
    """The value comes a cycle later, so that the tables can be block RAM."""
    rest_bits, point_bits = _FRACTION - curves.SEGMENT_BITS, curves.VALUE_BITS + 1
    rows = [
        point | following - point << point_bits
        for points in _TABLES
        for point, following in pairwise(points)
    ]
    row = Signal(range(min(rows), max(rows) + 1), reset_less=True)
    # Not a Memory, which would be part of every simulated tile's state.
    with m.If(starts), m.Switch(Cat(fraction[rest_bits:], table)):
        for at, contents in enumerate(rows):
            with m.Case(at):
                m.d.sync += row.eq(contents)
        with m.Default():
            m.d.sync += row.eq(0)
    rest = registered(m, "rest", fraction[:rest_bits], starts)
    start, rise = row[:point_bits], row[point_bits:].as_signed()
    return named(m, "value", (start + (rise * rest >> rest_bits))[:point_bits])
