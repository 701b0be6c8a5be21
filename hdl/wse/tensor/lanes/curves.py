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
    asked = Cat(beat.operation.asks(each.name.lower(), does(each)) for each in CURVES)
    function = registered(m, "function", asked, starts)
    exp2, log2, reciprocal, root = (function[at] for at in range(len(CURVES)))
    x = unpack(m, "x", registered(m, "operand", beat.src1[:32], starts), [F32], Const(0))

    zeros = named(m, "zeros", (_FRACTION - leading_one(m, "x_lead", x.significand))[:5])
    exponent = named(m, "exponent", (x.exponent - zeros - x.bias)[:9].as_signed())
    fixed, huge = _fixed_point(m, x)
    fraction = Mux(exp2, fixed[:_FRACTION], (x.significand << zeros)[:_FRACTION])
    table = Mux(root, 3 + exponent[0], Cat(log2, reciprocal))
    value = _interpolate(m, named(m, "table", table), named(m, "fraction", fraction))

    logarithm = named(m, "logarithm", Cat(value[: curves.VALUE_BITS], exponent))
    significand = Mux(log2, negate_if(logarithm[-1], logarithm)[:-1], value)
    power = Mux(exp2, fixed[_FRACTION:].as_signed(), -Mux(root, exponent >> 1, exponent))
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


def _fixed_point(m: Module, x: Number) -> tuple[Value, Value]:
    """floor(x * 2^23), and whether x is too large for that."""
    distance = named(m, "distance", x.bias + _WHOLE - 1 - x.exponent)
    top = Mux(x.sign, -x.significand, x.significand).shift_left(_WHOLE - 1)
    amount = Mux(distance[5:].any(), 31, distance[:5])
    return named(m, "fixed", top >> amount), distance[-1]


def _interpolate(m: Module, table: Value, fraction: Value) -> Value:
    rest_bits, point_bits = _FRACTION - curves.SEGMENT_BITS, curves.VALUE_BITS + 1
    rows = [
        point | following - point << point_bits
        for points in _TABLES
        for point, following in pairwise(points)
    ]
    row = Signal(range(min(rows), max(rows) + 1))
    # Not a Memory, which would be part of every simulated tile's state.
    with m.Switch(Cat(fraction[rest_bits:], table)):
        for at, contents in enumerate(rows):
            with m.Case(at):
                m.d.comb += row.eq(contents)
    start, rise = row[:point_bits], row[point_bits:].as_signed()
    return named(m, "value", (start + (rise * fraction[:rest_bits] >> rest_bits))[:point_bits])
