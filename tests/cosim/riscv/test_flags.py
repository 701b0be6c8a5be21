"""Results and exception flags in every rounding mode, against SoftFloat."""

import math
import os

import pytest
import softfloatpy as soft

from waferlab.cosim.riscv.doubles import Doubles
from waferlab.cosim.riscv.floats import INVALID, Arithmetic
from waferlab.firmware.dice import Dice
from waferlab.firmware.floats import F32, F64

CASES = int(os.environ.get("WAFERLAB_FLOAT_CASES", "2000"))
MODES = ("NEAR_EVEN", "MIN_MAG", "MIN", "MAX", "NEAR_MAX_MAG")
TYPES = {F32: soft.Float32, F64: soft.Float64}
OPERATIONS = {
    "add": ("add", 2),
    "subtract": ("sub", 2),
    "multiply": ("mul", 2),
    "divide": ("div", 2),
    "square_root": ("sqrt", 1),
    "multiply_add": ("mul_add", 3),
}
each_unit = pytest.mark.parametrize(
    "unit", [Arithmetic(F32), Arithmetic(F64), Doubles()], ids=["f32", "f64", "quick"]
)


@pytest.fixture(autouse=True)
def _as_riscv():
    before = soft.get_tininess_mode()
    soft.set_tininess_mode(soft.TininessMode.AFTER_ROUNDING)
    yield
    soft.set_tininess_mode(before)
    soft.set_rounding_mode(soft.RoundingMode.NEAR_EVEN)


def drawn(dice, fmt):
    top, ones = (1 << fmt.exponent_bits) - 1, (1 << fmt.fraction_bits) - 1
    edge = dice.pick(0, 1, fmt.bias - 1, fmt.bias, top - 1, top) << fmt.fraction_bits
    edge |= dice.pick(0, 0, 1, ones, ones - 1) | dice.pick(0, fmt.sign)
    return dice.pick(edge, dice.floating(fmt), dice.floating(fmt), dice.getrandbits(fmt.width))


def cases(unit, count):
    """Each sets the rounding mode and clears the flags, on both sides."""
    dice, fmt = Dice(count), unit.format
    for _ in range(CASES):
        operands, mode = [drawn(dice, fmt) for _ in range(count)], dice.pick(0, dice.randrange(5))
        if count > 1 and dice.chance(0.3):  # so that a sum cancels
            near = unit.multiply(*operands[:2]) if count == 3 else operands[0]
            operands[-1] = near ^ fmt.sign ^ dice.pick(0, 1, 2)
        soft.set_rounding_mode(soft.RoundingMode[MODES[mode]])
        soft.set_exception_flags(0)
        unit.flags = 0
        yield operands, mode


def oracle(fmt, name, operands, *more):
    values = [TYPES[fmt].from_bytes(each.to_bytes(fmt.width // 8)) for each in operands]
    return getattr(soft, f"{fmt.name}_{name}")(*values, *more)


def outcome(fmt, value):
    flags = soft.get_exception_flags()
    return fmt.nan if math.isnan(value.to_float()) else int.from_bytes(value.to_bytes()), flags


@each_unit
@pytest.mark.parametrize("name", OPERATIONS)
def test_arithmetic(unit, name):
    theirs, count = OPERATIONS[name]
    for operands, mode in cases(unit, count):
        expected = outcome(unit.format, oracle(unit.format, theirs, operands))
        assert (getattr(unit, name)(*operands, mode), unit.flags) == expected, (operands, mode)


@each_unit
def test_comparisons(unit):
    ours = {"eq": unit.equal, "lt": unit.less, "le": lambda a, b: unit.less(a, b, or_equal=True)}
    for name, compare in ours.items():
        for operands, _ in cases(unit, 2):
            expected = oracle(unit.format, name, operands), soft.get_exception_flags()
            assert (compare(*operands), unit.flags) == expected, operands


@each_unit
@pytest.mark.parametrize("kind", ["i32", "ui32", "i64", "ui64"])
def test_conversion_to_an_integer(unit, kind):
    span, is_signed = 1 << int(kind[-2:]), kind[0] == "i"
    limits = range(-span // 2, span // 2) if is_signed else range(span)
    for (a,), mode in cases(unit, 1):
        theirs = oracle(unit.format, f"to_{kind}", [a], soft.get_rounding_mode(), True)
        expected, flags = (
            int.from_bytes(theirs.to_bytes(), signed=is_signed),
            soft.get_exception_flags(),
        )
        if flags & INVALID:  # what that gives is up to the architecture
            expected = limits[0] if unit.value(a) < 0 else limits[-1]
        assert (unit.to_integer(a, limits, mode), unit.flags) == (expected, flags), (a, mode)


@pytest.mark.parametrize(("source", "fmt"), [(F32, F64), (F64, F32)], ids=["widen", "narrow"])
def test_conversion_between_formats(source, fmt):
    given, unit = Arithmetic(source), Arithmetic(fmt)
    for (a,), mode in cases(given, 1):
        unit.flags = 0
        expected = outcome(fmt, oracle(source, f"to_{fmt.name}", [a]))
        assert (unit.convert(given, a, mode), unit.flags) == expected, (a, mode)
