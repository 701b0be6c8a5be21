"""One floating-point lane: every operation is put as a question to its multiply-adder."""

from amaranth import Cat, Const, Module, Mux, Value

from waferlab.firmware.floats import BF16, F32, FloatFormat
from waferlab.firmware.wse.operations import Function, TensorOperation
from waferlab.hdl.lib.floating import FusedMultiplyAdd
from waferlab.hdl.wse.tensor.lanes.decoder import (
    Beat,
    Decoder,
    does,
    from_integer,
    halves,
    single_dest,
    single_source,
    to_integer,
    uses_fma,
)

_CARRIER = FloatFormat("carrier", 8, 17)  # holds 16-bit integers in the lanes that lack f32
_UNIT = FloatFormat("unit", 2, 1)  # holds ±1 and -0 in the lanes that multiply by nothing else
_MULTIPLIES = does(Function.MULTIPLY, Function.MULTIPLY_ADD)

_Constant = tuple[FloatFormat, Value]


def float_lane(m: Module, beat: Beat, lane: int) -> FusedMultiplyAdd:
    """Builds and drives the unit for element `lane`, which some operation must need.

    | operation | a | b | c |
    |---|---|---|---|
    | multiply-add | src1 | rs1 | src0 |
    | multiply | src1 | src0 | -0 |
    | add, subtract, maximum | src1 | ±1 | src0 |
    | scale | anything finite | -0 | src0 |
    | normalise, change format | src1 | 1 | -0 |
    | to an integer | src1 | 1 | anchor |
    | from an integer | anchor + src1 | 1 | -anchor |

    A lane's formats are the tile's halves, and then perhaps a "wide" one.
    The anchor is 1.5 times the power of two from which the wide format's last place is 1. So the
    low bits of anchor + n are the integer n in two's complement.
    """

    arch = beat.operation.arch

    def is_ours(each: TensorOperation) -> bool:
        return uses_fma(each) and lane < each.width(arch)

    operation = Decoder(m, f"lane{lane}", arch, beat.operation.code, is_ours)
    asks, narrow = operation.asks, halves(arch)

    def element(vector: Value, single: Value) -> Value:
        half, word = vector[16 * lane :][:16], vector[32 * lane :][:32]
        return Cat(Mux(single, word[:16], half), word[16:]) if len(word) else half

    def format_index(is_wide: Value) -> Value:
        """A port that has no wide format is too narrow for the last bit."""
        return Cat(beat.bf16[: len(narrow) > 1], is_wide)

    def drive(name: str, varies: Value, value: Value, is_wide: Value, fixed: _Constant) -> None:
        """Only as many bits as the constant's format has need a multiplexer."""
        fmt, constant = fixed
        index = Mux(varies, format_index(is_wide), unit.formats[name].index(fmt))
        chosen = Cat(Mux(varies, value[: fmt.width], constant), value[fmt.width :])
        m.d.comb += [getattr(unit, name).eq(chosen), getattr(unit, f"{name}_format").eq(index)]

    unit = m.submodules[f"lane{lane}"] = _unit(operation)
    first, wide = unit.formats["a"][0], unit.formats["a"][-1]

    single0, single1 = asks("single_dest", single_dest), asks("single_source", single_source)
    src0, src1 = element(beat.src0, single0), element(beat.src1, single1)
    integer_in, integer_out = asks("from_integer", from_integer), asks("to_integer", to_integer)
    scales = asks("scales", does(Function.SCALE))
    subtracts = asks("subtracts", does(Function.SUBTRACT))
    by_scalar = asks("by_scalar", does(Function.MULTIPLY_ADD))
    multiplies = asks("multiplies", _MULTIPLIES)
    adds = asks("adds", lambda each: each.function.has_src0 and each.function != Function.MULTIPLY)

    # Without its top two bits, a number is positive and finite.
    top = first.width - 2
    a = Cat(src1[:top], Mux(scales, 0, src1[top : top + 2]), src1[top + 2 :])
    if operation.width(from_integer):
        a = Cat(a[:16], Mux(integer_in, _anchored_top(wide, src1[15]), a[16:]))
    fmt = unit.formats["b"][0]
    factor = fmt, Mux(scales, fmt.sign, Mux(subtracts, fmt.sign, 0) | fmt.one)
    drive("b", multiplies, Mux(by_scalar, beat.scalar, src0), single1, factor)
    drive("c", adds, src0, single0, _addend(operation, unit, integer_in, integer_out))
    m.d.comb += [
        unit.valid.eq(beat.valid & beat.operation.asks(f"uses_lane{lane}", is_ours)),
        unit.a.eq(a),
        unit.a_format.eq(format_index(single1 | integer_in)),
        unit.result_format.eq(format_index(single0 | integer_out)),
        unit.scale.eq(Mux(scales, beat.src1.word_select(lane, 16), 0)),
        unit.maximum.eq(asks("maximum", does(Function.MAXIMUM))),
        unit.normalise.eq(asks("normalises", does(Function.NORMALISE))),
    ]
    return unit


def _unit(operation: Decoder) -> FusedMultiplyAdd:
    """Every lane does halves, the lower ones also add f32, and the first multiplies it."""
    narrow = halves(operation.arch)
    singles = (F32,) * bool(operation.width(single_dest))
    wide = singles or (_CARRIER,) * bool(operation.width(to_integer))
    factors = (F32,) * bool(operation.width(lambda op: _MULTIPLIES(op) and single_source(op)))
    factors = factors or (_UNIT,) * (not narrow)
    # Only true multiply-adds decide the adder's width. The other uses need fewer bits.
    mixes = [(half, half, total, total) for half in narrow for total in (half, *singles)]
    mixes += [(F32, each, F32, F32) for each in factors]
    return FusedMultiplyAdd(
        a=(*narrow, *wide),
        b=(*narrow, *factors),
        c=(*narrow, *(singles if BF16 in narrow else wide)),  # one of them must hold the anchor
        result=(*narrow, *wide),
        mixes=mixes,
    )


def _addend(
    operation: Decoder, unit: FusedMultiplyAdd, integer_in: Value, integer_out: Value
) -> _Constant:
    """-0, or the anchor."""
    formats, wide = unit.formats["c"], unit.formats["a"][-1]
    if not operation.width(to_integer):
        return formats[0], Const(formats[0].sign)
    fmt = BF16 if BF16 in formats else wide
    anchor = fmt.bias + wide.fraction_bits << fmt.fraction_bits | 1 << fmt.fraction_bits - 1
    return fmt, Mux(integer_out, 0, fmt.sign) | Mux(integer_in | integer_out, anchor, 0)


def _anchored_top(wide: FloatFormat, negative: Value) -> Value:
    """All but the low 16 bits of anchor + n."""
    exponent = Const(wide.bias + wide.fraction_bits, wide.exponent_bits)
    return Cat(negative.replicate(wide.fraction_bits - 17), ~negative, exponent)
