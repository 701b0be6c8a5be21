"""The model's arithmetic against SoftFloat and MPFR. WAFERLAB_FLOAT_CASES sets how many cases."""

import math
import os
import random

import gmpy2
import numpy as np
import pytest

from tests.support.scalar_floats import float_result
from waferlab.cosim.riscv import float_arrays
from waferlab.cosim.riscv.floats import arithmetic
from waferlab.cosim.riscv.operations import FLOAT
from waferlab.firmware.floats import BF16, F16, F32
from waferlab.firmware.riscv.rv32 import RV32

CASES = int(os.environ.get("WAFERLAB_FLOAT_CASES", "1500"))
each_format = pytest.mark.parametrize("fmt", [F16, BF16, F32], ids=lambda fmt: fmt.name)


def corner(rng, fmt):
    top, ones = (1 << fmt.exponent_bits) - 1, (1 << fmt.fraction_bits) - 1
    near_one = fmt.bias + rng.randint(-fmt.fraction_bits - 2, fmt.fraction_bits + 2)
    word_limit = min(top, fmt.bias + rng.randint(30, 32))
    exponent = rng.choice([0, 1, top - 1, top, word_limit, rng.randint(0, top), *[near_one] * 4])
    one_bit = 1 << rng.randrange(fmt.fraction_bits)
    fraction = rng.choice([0, 1, ones, one_bit, one_bit | 1, *[rng.randint(0, ones)] * 3])
    return rng.getrandbits(1) * fmt.sign | exponent << fmt.fraction_bits | fraction


def triples(fmt):
    """A third of the addends nearly cancel the product."""
    rng = random.Random(fmt.name)
    for _ in range(4 * CASES):
        a, b, c = (corner(rng, fmt) for _ in range(3))
        if rng.randrange(3) == 0:
            product = arithmetic(fmt).multiply(a, b)
            c = ((product ^ fmt.sign) + rng.randint(-2, 2)) % (1 << fmt.width)
        yield a, b, c


def as_float(fmt, bits):
    if fmt is F16:
        return float(np.uint16(bits).view(np.float16))
    return float(np.uint32(bits << 32 - fmt.width).view(np.float32))


def mpfr(fmt, operation, *operands):
    """MPFR's result, as the bits of `fmt`."""
    values = [gmpy2.mpfr(as_float(fmt, each)) for each in operands]
    limits = {"emax": fmt.bias + 1, "emin": 2 - fmt.bias - fmt.fraction_bits}
    with gmpy2.context(precision=fmt.fraction_bits + 1, subnormalize=True, **limits):
        result = float(operation(*values))
    if math.isnan(result):
        return fmt.nan
    if fmt is F16:
        return int(np.float16(result).view(np.uint16))
    return int(np.float32(result).view(np.uint32)) >> 32 - fmt.width


@pytest.mark.parametrize("name", [each.name for each in RV32 if "." in each.name])
def test_each_instruction_agrees_with_softfloat(name):
    rng = random.Random(name)
    operands = {each.name: each for each in RV32[name].operands}
    fmt = {"s": F32, "h": F16}.get(name.rpartition(".")[2])

    def source():
        if fmt:
            return corner(rng, fmt) | rng.getrandbits(32) >> fmt.width << fmt.width
        return (
            rng.choice([1, -1]) * (rng.getrandbits(rng.randint(1, 32)) << rng.randrange(9)) % 2**32
        )

    for _ in range(CASES):
        sources = [source() for each in operands if each.startswith("rs")]
        mode = [rng.choice(list(operands["rm"].names.values()))] if "rm" in operands else []
        expected = float_result(name, sources, mode[0] if mode else 0)
        assert FLOAT[name](*sources, *mode) % 2**32 == expected, (sources, mode)


@each_format
def test_multiply_add_agrees_with_mpfr(fmt):
    cases = list(triples(fmt))
    expected = [mpfr(fmt, gmpy2.fma, *case) for case in cases]
    assert [arithmetic(fmt).multiply_add(*case) for case in cases] == expected


def test_bf16_divide_and_square_root_agree_with_mpfr():
    unit = arithmetic(BF16)
    for a, b, _ in triples(BF16):
        assert unit.divide(a, b) == mpfr(BF16, gmpy2.div, a, b)
        assert unit.square_root(a) == mpfr(BF16, gmpy2.sqrt, a)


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
