"""The model's arithmetic against SoftFloat and MPFR. WAFERLAB_FLOAT_CASES sets how many cases."""

import os

import gmpy2
import numpy as np
import pytest

from tests.hdl.lib.floating.cases import assert_same, decode, fma_operands
from tests.support.scalar_cases import quotient_operands, root_operands, sources
from tests.support.scalar_floats import float_result
from tests.support.tensor_oracle import rounded
from waferlab.cosim.riscv import float_arrays
from waferlab.cosim.riscv.floats import arithmetic
from waferlab.cosim.riscv.operations import FLOAT
from waferlab.firmware.floats import BF16, F16, F32
from waferlab.firmware.riscv.rv32 import RV32

CASES = int(os.environ.get("WAFERLAB_FLOAT_CASES", "10000"))
IN_FULL = ("fmadd", "fdiv", "fsqrt", "fcvt")  # the others get a tenth of the cases
each_format = pytest.mark.parametrize("fmt", [F16, BF16, F32], ids=lambda fmt: fmt.name)


@pytest.mark.parametrize("name", [each.name for each in RV32 if "." in each.name])
def test_each_instruction_agrees_with_softfloat(name):
    rng = np.random.default_rng(list(name.encode()))
    count = CASES if name.startswith(IN_FULL) else CASES // 10
    fields = {each.name: each for each in RV32[name].operands}
    registers = np.array(sources(rng, name, count)[: sum("rs" in each for each in fields)], int)
    modes = []
    if "rm" in fields:
        allowed = list(fields["rm"].names.values())
        if registers.shape[1] < count:  # every operand there is, so now in every mode
            modes = [np.tile(allowed, registers.shape[1])]
            registers = registers.repeat(len(allowed), axis=1)
        else:
            modes = [rng.choice(allowed, count)]
    count = registers.shape[1]
    if name.endswith(".h"):
        registers |= rng.integers(1 << 16, size=registers.shape) << 16  # which must be ignored
    actual = map(FLOAT[name], *(each.tolist() for each in (*registers, *modes)))
    rows = zip(*registers.tolist(), strict=True)
    expected = map(float_result, [name] * count, rows, modes[0].tolist() if modes else [0] * count)
    assert_same(np.fromiter(actual, int) % 2**32, np.fromiter(expected, int), *registers, *modes)


def check_against_mpfr(fmt, model, oracle, columns):
    actual = np.fromiter(map(model, *(each.tolist() for each in columns)), int)
    values = [list(map(gmpy2.mpfr, decode(fmt, each).tolist())) for each in columns]
    assert_same(actual, rounded(fmt, oracle, *values), *columns)


@each_format
def test_multiply_add_agrees_with_mpfr(fmt):
    columns = fma_operands(np.random.default_rng(1), [fmt] * 4, CASES // 10)
    check_against_mpfr(fmt, arithmetic(fmt).multiply_add, gmpy2.fma, columns)


def test_bf16_divide_and_square_root_agree_with_mpfr():
    rng, unit = np.random.default_rng(2), arithmetic(BF16)
    check_against_mpfr(BF16, unit.divide, gmpy2.div, quotient_operands(rng, BF16, CASES))
    check_against_mpfr(BF16, unit.square_root, gmpy2.sqrt, root_operands(rng, BF16, CASES))


@pytest.mark.parametrize(("addend", "expected"), [(1, 0x3F80_1001), (F32.sign | 1, 0x3F80_1000)])
def test_an_addend_too_small_for_float64_still_breaks_a_tie(addend, expected):
    a = 0x3F80_0800  # 1 + 2 ** -12, whose square lies halfway between two f32s
    assert arithmetic(F32).multiply_add(a, a, addend) == expected


@each_format
def test_arrays_decode_and_encode_back(fmt):
    bits = np.arange(1 << 16, dtype=np.uint32) * (0x1_0001 if fmt is F32 else 1)
    values = float_arrays.decode(fmt, bits)
    expected = np.where(bits & fmt.sign - 1 > fmt.infinity, fmt.nan, bits)
    assert np.array_equal(float_arrays.encode(fmt, values), expected)
