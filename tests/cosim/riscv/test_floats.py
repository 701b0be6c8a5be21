"""The model's arithmetic against SoftFloat and MPFR. WAFERLAB_FLOAT_CASES sets how many cases."""

import os

import gmpy2
import numpy as np
import pytest

from tests.hdl.lib.floating.cases import (
    assert_same,
    decode,
    fma_operands,
    mix,
    nudged,
    operands,
    patterns,
)
from tests.support.scalar_floats import float_result
from tests.support.tensor_oracle import cases, rounded
from waferlab.cosim.riscv import float_arrays
from waferlab.cosim.riscv.floats import arithmetic
from waferlab.cosim.riscv.operations import FLOAT, FLOAT_FORMATS
from waferlab.firmware.floats import BF16, F16, F32
from waferlab.firmware.riscv.rv32 import RV32
from waferlab.firmware.wse.operations import TENSOR_OPERATIONS

CASES = int(os.environ.get("WAFERLAB_FLOAT_CASES", "10000"))
IN_FULL = ("fmadd", "fdiv", "fsqrt", "fcvt")  # the others get a tenth of the cases
each_format = pytest.mark.parametrize("fmt", [F16, BF16, F32], ids=lambda fmt: fmt.name)


def tensor_cases(rng, name, count):
    operation = next(each for each in TENSOR_OPERATIONS if each.name == name)
    return cases(operation, F16, rng, count)


def quotient_operands(rng, fmt, count):
    """Half the dividends put the quotient on a corner, or just off it."""
    a, b, quotient = (operands(rng, fmt, count) for _ in range(3))
    with np.errstate(invalid="ignore"):
        return mix(rng, a, nudged(rng, fmt, decode(fmt, b) * decode(fmt, quotient))), b


def root_operands(rng, fmt, count):
    """Many are squares, or next to one."""
    a = operands(rng, fmt, count)
    return (mix(rng, a, a & ~fmt.sign, nudged(rng, fmt, decode(fmt, a) ** 2)),)


def conversion_operands(rng, target, source, count):
    if source not in FLOAT_FORMATS:
        bits = patterns(rng, 32, count) >> mix(rng, 0, rng.integers(20, size=count))
        return mix(rng, bits, -bits % 2**32)
    if target in FLOAT_FORMATS:
        return tensor_cases(rng, f"f{source}2{target}", count)[1]
    small = tensor_cases(rng, f"f{source}2xp16", count)[1]
    limits = mix(rng, np.full(count, 2.0**31), -(2.0**31), 2.0**32)
    fmt = FLOAT_FORMATS[source]
    return mix(rng, small, small, operands(rng, fmt, count, near=limits), nudged(rng, fmt, limits))


def sources(rng, name, count):
    operation, *kinds = name.split(".")
    if operation == "fcvt":
        return [conversion_operands(rng, *kinds, count)]
    fmt = FLOAT_FORMATS[kinds[0]]
    if operation in ("fdiv", "fsqrt"):
        return (quotient_operands if operation == "fdiv" else root_operands)(rng, fmt, count)
    if operation in ("fmul", "fmadd", "fmsub", "fnmadd", "fnmsub"):
        a, b, c = fma_operands(rng, [fmt] * 4, count)
        return a, b, c ^ fmt.sign * operation.endswith("sub")  # so that it still cancels
    return tensor_cases(rng, f"fadd{kinds[0]}", count)


@pytest.mark.parametrize("name", [each.name for each in RV32 if "." in each.name])
def test_each_instruction_agrees_with_softfloat(name):
    rng = np.random.default_rng(list(name.encode()))
    count = CASES if name.startswith(IN_FULL) else CASES // 10
    fields = {each.name: each for each in RV32[name].operands}
    registers = np.array(sources(rng, name, count)[: sum("rs" in each for each in fields)], int)
    if name.endswith(".h"):
        registers |= rng.integers(1 << 16, size=registers.shape) << 16  # which must be ignored
    modes = [rng.choice(list(fields["rm"].names.values()), count)] if "rm" in fields else []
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
