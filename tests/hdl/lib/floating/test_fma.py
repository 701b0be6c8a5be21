# amaranth: UnusedElaboratable=no
import functools
import itertools

import numpy as np
import pytest
import softfloatpy

from tests.hdl.lib.floating import cases
from waferlab.cosim.rtl.vectors import VectorBench
from waferlab.firmware.floats import BF16, F16, F32
from waferlab.hdl.lib.floating import FMA_LATENCY, FusedMultiplyAdd

PORTS = ("a", "b", "c", "result")
ALL, NARROW = (F16, F32, BF16), (F16, BF16)
# The adder's width follows from the formats, so each of these is a different circuit.
UNITS = {
    "wide": (ALL, ALL, ALL, ALL),
    "adder": ((F16, F32), (F16,), (F16, F32), (F16, F32)),
    "narrow": (NARROW, NARROW, NARROW, NARROW),
    "half": ((F16,), (F16,), (F16,), (F16,)),
    "single": ((F32,), (F32,), (F32,), (F32,)),
}


@functools.cache
def bench(unit):
    return VectorBench(FusedMultiplyAdd(**dict(zip(PORTS, UNITS[unit], strict=True))))


def multiply_add(unit, inputs):
    padded = {name: np.pad(column, (0, FMA_LATENCY)) for name, column in inputs.items()}
    return bench(unit).run({"valid": 1} | padded).outputs["result"][FMA_LATENCY:]


def stimulus(rng, unit, formats, count):
    """The inputs, with noise above narrow operands, and the results that they must give."""
    operands = cases.fma_operands(rng, formats, count)
    inputs = {}
    for port, offered, fmt in zip(PORTS, UNITS[unit], formats, strict=True):
        inputs[f"{port}_format"] = np.full(count, offered.index(fmt))
    for port, offered, fmt, bits in zip(PORTS, UNITS[unit], formats, operands, strict=False):
        spare = max(each.width for each in offered) - fmt.width
        inputs[port] = bits | rng.integers(1 << spare, size=count) << fmt.width
    return inputs, cases.mpfr_fma(formats, *operands)


@pytest.mark.parametrize(
    ("unit", "fmt"),
    [
        pytest.param(unit, fmt, id=f"{unit}-{fmt.name}")
        for unit, offered in UNITS.items()
        for fmt in offered[1]
    ],
)
def test_one_format_agrees_with_mpfr(unit, fmt):
    inputs, expected = stimulus(np.random.default_rng(1), unit, [fmt] * 4, cases.CASES)
    cases.assert_same(multiply_add(unit, inputs), expected, *inputs.values())


@pytest.mark.parametrize("unit", ["wide", "adder", "narrow"])
def test_any_mix_of_formats_may_follow_any_other(unit):
    rng = np.random.default_rng(2)
    mixes = list(itertools.product(*UNITS[unit]))
    count = 4 * cases.CASES // len(mixes)
    parts = [stimulus(rng, unit, formats, count) for formats in mixes]
    order = rng.permutation(count * len(mixes))
    inputs = {
        name: np.concatenate([part[name] for part, _ in parts])[order] for name in parts[0][0]
    }
    expected = np.concatenate([results for _, results in parts])[order]
    cases.assert_same(multiply_add(unit, inputs), expected, *inputs.values())


@pytest.mark.parametrize(
    "formats",
    [(F16, F16, F32, F32), (BF16, BF16, F32, F32), (F32, F32, F16, F32)],
    ids=lambda formats: "-".join(fmt.name for fmt in formats),
)
def test_mixed_precision_agrees_with_mpfr(formats):
    inputs, expected = stimulus(np.random.default_rng(3), "wide", formats, cases.CASES)
    cases.assert_same(multiply_add("wide", inputs), expected, *inputs.values())


def test_a_result_stays_while_nothing_is_valid():
    rng = np.random.default_rng(4)
    inputs, expected = stimulus(rng, "wide", [F32] * 4, 500)
    valid = rng.random(500) < 0.3
    valid[0] = True
    latest = np.maximum.accumulate(np.where(valid, np.arange(500), 0))
    inputs["result_format"] = np.where(valid, inputs["result_format"], 0)
    cases.assert_same(multiply_add("wide", inputs | {"valid": valid}), expected[latest])


@pytest.mark.parametrize("fmt", [F16, F32], ids=lambda fmt: fmt.name)
def test_the_oracles_agree(fmt):
    a, b, c = cases.fma_operands(np.random.default_rng(5), [fmt] * 4, 5000)
    expected = cases.mpfr_fma([fmt] * 4, a, b, c)
    soft = map(
        getattr(softfloatpy, f"{fmt.name}_mul_add"), *(cases.to_soft(fmt, x) for x in (a, b, c))
    )
    cases.assert_same(cases.canonical(fmt, cases.from_soft(soft)), expected, a, b, c)


@pytest.mark.parametrize(
    ("factor", "fmt"),
    [(F16, F16), (BF16, BF16), (F32, F32), (F16, F32), (BF16, F32)],
    ids=lambda fmt: fmt.name,
)
def test_the_cases_reach_the_corners(factor, fmt):
    formats = [factor, factor, fmt, fmt]
    a, b, c = cases.fma_operands(np.random.default_rng(5), formats, 5000)
    size = cases.mpfr_fma(formats, a, b, c) & fmt.sign - 1
    with np.errstate(invalid="ignore"):
        exact = abs(cases.decode(factor, a) * cases.decode(factor, b) + cases.decode(fmt, c))
        rounded, above = cases.decode(fmt, size), cases.decode(fmt, size + 1)
        corners = {
            "zero": size == 0,
            "subnormal": (size > 0) & (size >> fmt.fraction_bits == 0),
            "overflow": (size == fmt.infinity) & np.isfinite(exact),
            "nan": size == fmt.nan,
            "tie": 2 * exact == rounded + above,
            "cancellation": (size > 0) & (rounded < abs(cases.decode(fmt, c)) / 256),
        }
    # A product of f16s is too small to take an f32 past its largest value.
    impossible = ["overflow"] if factor.bias < fmt.bias else []
    assert [name for name, hits in corners.items() if hits.sum() < 20] == impossible


def test_an_operand_needs_a_format():
    with pytest.raises(ValueError, match="b needs at least one format"):
        FusedMultiplyAdd(a=[F16], b=[], c=[F16], result=[F16])
