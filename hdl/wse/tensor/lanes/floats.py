"""One floating-point lane: every operation is put as a question to its multiply-adder."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Value

from waferlab.firmware.floats import BF16, F16, F32, FloatFormat
from waferlab.firmware.wse.operations import Function, TensorOperation
from waferlab.hdl.lib.floating import FusedMultiplyAdd
from waferlab.hdl.wse.tensor.lanes.decoder import (
    Beat,
    Decoder,
    Question,
    does,
    from_integer,
    single_dest,
    single_source,
    to_integer,
    uses_fma,
)

HALVES = (F16, BF16)  # indexed by FLOAT_MODE. A lane's third format, if it has one, is "wide"
_CARRIER = FloatFormat("carrier", 8, 17)  # holds 16-bit integers in the lanes that lack f32


def float_lane(m: Module, beat: Beat, lane: int) -> FusedMultiplyAdd:
    """Builds and drives the unit for element `lane`.

    | operation | a | b | c |
    |---|---|---|---|
    | multiply-add | src1 | rs1 | src0 |
    | multiply | src1 | src0 | -0 |
    | add, subtract, maximum | src1 | ±1 | src0 |
    | scale | anything finite | -0 | src0 |
    | normalise, change format | src1 | 1 | -0 |
    | to an integer | src1 | 1 | anchor |
    | from an integer | anchor + src1 | 1 | -anchor |

    The anchor is 1.5 times the power of two from which the wide format's last place is 1. So the
    low bits of anchor + n are the integer n in two's complement.
    """

    def asks(name: str, question: Question) -> Value:
        return beat.operation.asks(name, lambda each: uses_fma(each) and question(each), lane)

    def has_lane(operation: TensorOperation) -> bool:
        return lane < operation.width(beat.operation.arch)

    def element(vector: Value, single: Value) -> Value:
        half, word = vector[16 * lane :][:16], vector[32 * lane :][:32]
        return Cat(Mux(single, word[:16], half), word[16:]) if len(word) else half

    def operand(value: Value, variable: Value, constant: Any) -> Value:
        """Constants are bf16, so that only the low half needs a multiplexer."""
        return Cat(Mux(variable, value[:16], constant), value[16:])

    unit = m.submodules[f"lane{lane}"] = _unit(beat.operation, lane)
    wide = unit.formats["a"][-1]
    anchor = BF16.bias + wide.fraction_bits << BF16.fraction_bits | 1 << BF16.fraction_bits - 1

    single0, single1 = asks("single_dest", single_dest), asks("single_source", single_source)
    src0, src1 = element(beat.src0, single0), element(beat.src1, single1)
    integer_in, integer_out = asks("from_integer", from_integer), asks("to_integer", to_integer)
    scales = asks("scales", does(Function.SCALE))
    subtracts = asks("subtracts", does(Function.SUBTRACT))
    by_scalar = asks("by_scalar", does(Function.MULTIPLY_ADD))
    multiplies = asks("multiplies", does(Function.MULTIPLY, Function.MULTIPLY_ADD))
    adds = asks("adds", lambda each: each.function.has_src0 and each.function != Function.MULTIPLY)

    # Without its top two bits, a half is positive and finite.
    a = Cat(src1[:14], Mux(scales, 0, src1[14:16]), src1[16:])
    if wide not in HALVES:
        a = Cat(a[:16], Mux(integer_in, _anchored_top(wide, src1[15]), a[16:]))
    factor = Mux(scales, BF16.sign, Mux(subtracts, BF16.sign, 0) | BF16.one)
    addend = Mux(integer_out, 0, BF16.sign) | Mux(integer_in | integer_out, anchor, 0)
    m.d.comb += [
        unit.valid.eq(beat.valid & asks(f"uses_lane{lane}", has_lane)),
        unit.a.eq(a),
        unit.a_format.eq(Cat(beat.bf16, single1 | integer_in)),
        unit.b.eq(operand(Mux(by_scalar, beat.scalar, src0), multiplies, factor)),
        unit.b_format.eq(Mux(multiplies, Cat(beat.bf16, single1), HALVES.index(BF16))),
        unit.c.eq(operand(src0, adds, addend)),
        unit.c_format.eq(Mux(adds, Cat(beat.bf16, single0), HALVES.index(BF16))),
        unit.result_format.eq(Cat(beat.bf16, single0 | integer_out)),
        unit.scale.eq(Mux(scales, beat.src1.word_select(lane, 16), 0)),
        unit.maximum.eq(asks("maximum", does(Function.MAXIMUM))),
        unit.normalise.eq(asks("normalises", does(Function.NORMALISE))),
    ]
    return unit


def _unit(operation: Decoder, lane: int) -> FusedMultiplyAdd:
    """Every lane does halves, the lower ones also add f32, and the first multiplies it."""
    has_single = lane < operation.width(single_dest)
    singles = (F32,) if has_single else ()
    carrier = (_CARRIER,) if lane < operation.width(to_integer) else ()
    factors = singles if lane == 0 else ()
    # Only true multiply-adds decide the adder's width. The other uses need fewer bits.
    mixes: list[tuple[FloatFormat, ...]] = [
        (half, half, total, total) for half in HALVES for total in (half, *singles)
    ]
    mixes += [(each,) * 4 for each in factors]
    return FusedMultiplyAdd(
        a=(*HALVES, *(singles or carrier)),
        b=(*HALVES, *factors),
        c=(*HALVES, *singles),
        result=(*HALVES, *(singles or carrier)),
        mixes=mixes,
    )


def _anchored_top(wide: FloatFormat, negative: Value) -> Value:
    """All but the low 16 bits of anchor + n."""
    exponent = Const(wide.bias + wide.fraction_bits, wide.exponent_bits)
    return Cat(negative.replicate(wide.fraction_bits - 17), ~negative, exponent)
