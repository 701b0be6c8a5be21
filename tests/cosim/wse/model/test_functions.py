"""The model's tensor arithmetic against the oracle. WAFERLAB_FLOAT_CASES sets how many cases."""

import os

import numpy as np
import pytest

from tests.hdl.lib.floating.cases import assert_same
from tests.support.tensor_oracle import cases, expected
from waferlab.cosim.wse.model import functions
from waferlab.cosim.wse.model.functions import compute, compute_array
from waferlab.firmware.errors import InputError
from waferlab.firmware.floats import BF16, F16, F32
from waferlab.firmware.wse.operations import TENSOR_OPERATIONS, Element, Function

CASES = int(os.environ.get("WAFERLAB_FLOAT_CASES", "20000"))
OPERATIONS = {each.name: each for each in TENSOR_OPERATIONS}
each_half = pytest.mark.parametrize("half", [F16, BF16], ids=lambda fmt: fmt.name)


def check(operation, half, operands, right):
    columns = [each.tolist() for each in operands]
    singly = [compute(operation, half, *case) for case in zip(*columns, strict=True)]
    assert {type(each) for each in singly} == {int}
    assert_same(np.array(singly), right, *operands)
    if operation.function is not Function.ADD_WITH_CARRY:
        assert_same(compute_array(operation, half, *operands), right, *operands)


@each_half
@pytest.mark.parametrize("name", OPERATIONS)
def test_corner_cases_agree_with_the_oracle(name, half):
    operation = OPERATIONS[name]
    in_full = operation.function in (Function.MULTIPLY_ADD, Function.CONVERT)
    # An operation that has no half shares its cases between the two modes.
    modes = 1 if Element.HALF in (operation.dest, operation.src1) else 2
    rng = np.random.default_rng([operation.code, half.fraction_bits])
    operands = cases(operation, half, rng, CASES // (modes if in_full else 10))
    check(operation, half, operands, expected(operation, half, *operands))


@pytest.mark.parametrize(
    ("name", "half"),
    [
        pytest.param(name, half, id=f"{name}-{half.name}")
        for name, each in OPERATIONS.items()
        if each.src1.size == 2 and not each.function.has_src0
        for half in ([F16, BF16] if Element.HALF in (each.dest, each.src1) else [F16])
    ],
)
def test_every_16_bit_operand_agrees_with_the_oracle(name, half):
    operands = np.broadcast_arrays(0, np.arange(1 << 16), 0)
    check(OPERATIONS[name], half, operands, expected(OPERATIONS[name], half, *operands))


@pytest.mark.parametrize(
    ("name", "half", "a", "b", "scalar", "result"),
    [
        # (1 + 2 ** -12) ** 2 is a tie, broken by an addend that float64 would lose.
        ("fmacs", F16, 0x0000_0001, 0x3F80_0800, 0x3F80_0800, 0x3F80_1001),
        ("fmacs", F16, 0x8000_0001, 0x3F80_0800, 0x3F80_0800, 0x3F80_1000),
        ("fmach", BF16, 0x0001, 0x3F88, 0x3F88, 0x3F91),
        ("fmachs", F16, 0x3F80_0000, 0x4000, 0x4200, 0x40E0_0000),
        ("fmachs", BF16, 0x3F80_0000, 0x4000, 0x4040, 0x40E0_0000),
        ("mov16", F16, 0, 0xFC01, 0, 0xFC01),
        ("fnegh", F16, 0, 0x7C01, 0, 0xFC01),
        ("fabss", F16, 0, 0xFF80_0001, 0, 0x7F80_0001),
        ("fmaxh", F16, 0x8000, 0x0000, 0, 0x0000),
        ("fmaxh", F16, 0x0000, 0x8000, 0, 0x0000),
        ("fmaxh", F16, 0x7C01, 0xFC00, 0, 0xFC00),
        ("fmaxh", F16, 0x7C01, 0xFFFF, 0, 0x7E00),
        ("fnormh", F16, 0, 0x8003, 0, 0xBE00),
        ("fnorms", F16, 0, 0x8000_0000, 0, 0x8000_0000),
        ("fscaleh", F16, 0x4200, 0xFFE7, 0, 0x0002),
        ("fscales", F16, 0x0000_0001, 0x7FFF, 0, 0x7F80_0000),
        ("fscales", F16, 0x7F80_0000, 0x8000, 0, 0x7F80_0000),
        ("fh2xp16", F16, 0, 0x4100, 0, 2),
        ("fh2xp16", F16, 0, 0xFC00, 0, 0x8000),
        ("fh2xp16", F16, 0, 0xFE00, 0, 0x7FFF),
        ("fs2xp16", F16, 0, 0x46FF_FF00, 0, 0x7FFF),
        ("xp162fh", F16, 0, 0x8000, 0, 0xF800),
        ("addc16", F16, 0xFFFF, 0, 1, 0x1_0000),
        ("sar16", F16, 0x8000, 0x13, 0, 0xF000),
        ("clz", F16, 0, 0, 0, 16),
        ("ctz", F16, 0, 0, 0, 16),
        ("mac8", F16, 0, 0x80FF_0203, 0x7F01_0405, 2**32 - 128 * 127 - 1 + 8 + 15),
        ("fexp2s", F16, 0, 0xFF80_0000, 0, 0),
        ("fexp2s", F16, 0, 0xC315_0000, 0, 1),
        ("flog2s", F16, 0, 0x3F80_0000, 0, 0),
        ("flog2s", F16, 0, 0x0000_0001, 0, 0xC315_0000),
        ("flog2s", F16, 0, 0x8000_0000, 0, 0xFF80_0000),
        ("frcps", F16, 0, 0xFF80_0000, 0, 0x8000_0000),
        ("frsqrts", F16, 0, 0x8000_0000, 0, 0xFF80_0000),
        ("frsqrts", F16, 0, 0xFF80_0000, 0, 0x7FC0_0000),
        ("frsqrts", F16, 0, 0x3E80_0000, 0, 0x4000_0000),
    ],
)
def test_model_and_oracle_give_the_specified_result(name, half, a, b, scalar, result):
    operands = np.array([[a], [b], [scalar]], np.uint32)
    assert expected(OPERATIONS[name], half, *operands).tolist() == [result]
    check(OPERATIONS[name], half, operands, np.array([result]))


@pytest.mark.parametrize("name", [name for name in OPERATIONS if name != "addc16"])
def test_integers_serve_every_element_of_an_array(name):
    operation = OPERATIONS[name]
    columns = cases(operation, F16, np.random.default_rng(operation.code), 20)
    for varying in range(3):
        operands = [each if at == varying else int(each[0]) for at, each in enumerate(columns)]
        results = compute_array(operation, F16, *operands)
        assert results.dtype == np.uint32
        assert results.tolist() == expected(operation, F16, *operands).tolist()


def relative(results, true):
    return np.abs(results / true - 1)


def exp2_error(x, results):
    """A result also serves the numbers up to 2 ** -23 above x, which a small operand can be."""
    return np.maximum(relative(results, np.exp2(x)), relative(results, np.exp2(x + 2.0**-23)))


# The error, the exponent of its bound, and the exponent fields to try. Other binades only scale the
# result, except for log2, whose rounding is coarsest at the ends of the range.
BOUNDS = {
    "fexp2s": (exp2_error, -17, [F32.bias]),
    "flog2s": (lambda x, y: np.abs(y - np.log2(x)), -15, [0, F32.bias, 2 * F32.bias]),
    "frcps": (lambda x, y: relative(y, 1 / x), -15, [F32.bias]),
    "frsqrts": (lambda x, y: relative(y, 1 / np.sqrt(x)), -17, [F32.bias, F32.bias + 1]),
}


def errors(name, field):
    """The worst in each slice of a binade. The slices fit the cache."""
    binade = np.arange(field << 23, field + 1 << 23, dtype=np.uint32)
    for bits in np.array_split(binade[binade > 0], 1024):
        results = compute_array(OPERATIONS[name], F16, 0, bits, 0)
        x, y = (each.view(np.float32).astype(np.float64) for each in (bits, results))
        yield BOUNDS[name][0](x, y).max()


@pytest.mark.parametrize("name", BOUNDS)
def test_every_fraction_is_within_the_stated_error(name):
    _, bound, fields = BOUNDS[name]
    assert np.max([list(errors(name, field)) for field in fields]) <= 2.0**bound


def test_an_operation_with_no_formula_is_refused_only_when_it_runs(monkeypatch):
    monkeypatch.setattr(functions, "_bit_formulas", lambda *_: {})
    operation = next(each for each in TENSOR_OPERATIONS if each.name == "xor16")
    formula = functions._formula(functions.SCALARS, operation, F16)
    with pytest.raises(InputError, match=r"no formula for t\.xor16: add one to .*functions\.py"):
        formula(1, 2, 0)
