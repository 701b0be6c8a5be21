"""Each scalar operation's results and flags against Berkeley SoftFloat, in every rounding mode."""

import numpy as np
import pytest
import softfloatpy as soft

from tests.hdl.lib.floating.cases import assert_same
from tests.hdl.sunway.arithmetic import corners
from tests.hdl.sunway.arithmetic.bench import Bench
from tests.support.marks import slow
from waferlab.firmware.floats import F32, F64
from waferlab.firmware.riscv.rv32 import Rounding
from waferlab.firmware.riscv.rv64 import RV64
from waferlab.firmware.sunway.arch import SW26010

MODES = {
    Rounding.RNE: soft.RoundingMode.NEAR_EVEN,
    Rounding.RTZ: soft.RoundingMode.MIN_MAG,
    Rounding.RDN: soft.RoundingMode.MIN,
    Rounding.RUP: soft.RoundingMode.MAX,
    Rounding.RMM: soft.RoundingMode.NEAR_MAX_MAG,
}
FORMATS = {"s": F32, "d": F64}
# SoftFloat's name and class, and the bits.
KINDS = {
    "s": ("f32", soft.Float32, 32),
    "d": ("f64", soft.Float64, 64),
    "w": ("i32", soft.Int32, 32),
    "wu": ("ui32", soft.UInt32, 32),
    "l": ("i64", soft.Int64, 64),
    "lu": ("ui64", soft.UInt64, 64),
}
# SoftFloat's function, the operands to draw, and which of them the instruction negates.
OPERATIONS = {
    "fadd": ("add", corners.terms, ()),
    "fsub": ("sub", corners.terms, ()),
    "fmul": ("mul", corners.factors, ()),
    "fmadd": ("mul_add", corners.fused, ()),
    "fmsub": ("mul_add", corners.fused, (2,)),
    "fnmsub": ("mul_add", corners.fused, (0,)),
    "fnmadd": ("mul_add", corners.fused, (0, 2)),
    "fdiv": ("div", corners.fractions, ()),
    "fsqrt": ("sqrt", corners.squares, ()),
    "feq": ("eq", corners.terms, ()),
    "flt": ("lt", corners.terms, ()),
    "fle": ("le", corners.terms, ()),
}
CONVERSIONS = [(to, of) for to in KINDS for of in KINDS if to != of and {to, of} & set(FORMATS)]
BOX = 0xFFFF_FFFF << 32
each_count = pytest.mark.parametrize("count", [3000, slow(1_000_000)])


@pytest.fixture(autouse=True)
def _as_riscv():
    before = soft.get_tininess_mode()
    soft.set_tininess_mode(soft.TininessMode.AFTER_ROUNDING)
    with np.errstate(all="ignore"):
        yield
    soft.set_tininess_mode(before)
    soft.set_rounding_mode(soft.RoundingMode.NEAR_EVEN)


def by_softfloat(function, kind, operands, modes):
    _, cls, bits = KINDS[kind]
    results, flags = np.zeros(len(modes), np.uint64), np.zeros(len(modes), np.uint8)
    for mode, theirs in MODES.items():
        soft.set_rounding_mode(theirs)
        (places,) = np.nonzero(modes == mode)
        columns = [each[places].astype(f">u{bits // 8}").view(f"V{bits // 8}") for each in operands]
        outcomes = []
        for numbers in zip(*(map(cls.from_bytes, each.tolist()) for each in columns), strict=True):
            soft.set_exception_flags(0)
            value = function(*numbers)
            value = value if isinstance(value, bool) else int.from_bytes(value.to_bytes())
            outcomes.append((value, soft.get_exception_flags()))
        results[places], flags[places] = np.array(outcomes, np.uint64).T
    return results, flags


def in_register(kind, bits):
    if kind in ("w", "wu"):
        return bits.astype(np.int32).astype(np.uint64)
    return bits | BOX if kind == "s" else bits


def canonical(kind, bits):
    fmt = FORMATS[kind]
    return np.where(bits & fmt.sign - 1 > fmt.infinity, np.uint64(fmt.nan), bits)


def check(name, kind, operands, modes, expected, flags):
    instruction = RV64[name]
    word = instruction.encode(**{each.name: 7 for each in instruction.operands})  # rm is then DYN
    ports = "abc" if kind in FORMATS else ["scalar"]
    inputs = {port: in_register(kind, each) for port, each in zip(ports, operands, strict=False)}
    results, raised = Bench(SW26010).stream(instruction=word, frm=modes, **inputs)
    assert_same(results, expected, *operands, modes)
    assert_same(raised, flags, *operands, modes, where="flags")


@each_count
@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("name", OPERATIONS)
def test_operation(name, kind, count):
    rng, fmt = np.random.default_rng(list(name.encode())), FORMATS[kind]
    theirs, draw, negated = OPERATIONS[name]
    operands, modes = draw(rng, fmt, count), rng.integers(len(MODES), size=count)
    given = [each ^ fmt.sign * (place in negated) for place, each in enumerate(operands)]
    expected, flags = by_softfloat(getattr(soft, f"{fmt.name}_{theirs}"), kind, given, modes)
    if theirs not in ("eq", "lt", "le"):
        expected = in_register(kind, canonical(kind, expected))
    check(f"{name}.{kind}", kind, operands, modes, expected, flags)
    if theirs in ("mul", "mul_add", "div"):  # the draw reaches each flag that they can raise
        assert np.bitwise_or.reduce(flags) == (0b11111 if theirs == "div" else 0b10111)


@each_count
@pytest.mark.parametrize(("result", "source"), CONVERSIONS)
def test_conversion(result, source, count):
    rng = np.random.default_rng(list(f"{result}.{source}".encode()))
    function = getattr(soft, f"{KINDS[source][0]}_to_{KINDS[result][0]}")
    modes = rng.integers(len(MODES), size=count)
    if result in FORMATS:
        if source in FORMATS:
            narrows = source == "d"
            (a,) = corners.near_singles(rng, count) if narrows else corners.squares(rng, F32, count)
        else:
            a = corners.integers(rng, KINDS[source][2], count)
        expected, flags = by_softfloat(function, source, [a], modes)
        expected = canonical(result, expected)
    else:
        (a,) = corners.near_integers(rng, FORMATS[source], count)
        expected, flags = by_softfloat(
            lambda x: function(x, soft.get_rounding_mode(), True), source, [a], modes
        )
        # What an invalid conversion gives is up to the architecture.
        half = 1 << KINDS[result][2] - 1
        limits = np.array([2 * half - 1, 0] if "u" in result else [half - 1, half], np.uint64)
        limit = limits[(corners.values(FORMATS[source], a) < 0).astype(int)]
        expected = np.where(flags & soft.ExceptionFlag.INVALID.value, limit, expected)
    check(f"fcvt.{result}.{source}", source, [a], modes, in_register(result, expected), flags)
