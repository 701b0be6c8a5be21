import numpy as np
import pytest

from tests.hdl.lib.floating import cases
from tests.hdl.tensix.compute.bench import EVERY_ARCH, Bench, bits
from tests.hdl.tensix.compute.test_formats import to_bf16
from tests.hdl.tensix.compute.test_matrix import noise, rank
from waferlab.firmware.floats import F32
from waferlab.firmware.tensix.commands import (
    SCRATCH,
    VECTOR_PROGRAM,
    Function,
    Immediate,
    Op,
)

pytestmark = pytest.mark.parametrize("arch", EVERY_ARCH)
ALL_FACES = 0b1111
INDICES = np.arange(1024, dtype=np.uint32).reshape(32, 32)


def define(bench, function, **fields):
    bench.add(Op.DEFINE, function=function, **{"wide": 1, **fields})


def apply(bench, operands, instructions):
    """Each instruction's results, with the operands in the registers 1, 2 and 3."""
    mode = {"wide": 1, "whole": 1}
    for tile, words in enumerate(operands):
        bench.load(words.astype(np.uint32).reshape(32, 32), tile=tile, **mode)
        define(bench, Function.LOAD, d=tile + 1, value=tile, **mode)
    for tile, (function, fields) in enumerate(instructions):
        define(bench, function, d=15, a=1, b=2, c=3, **fields, **mode)
        define(bench, Function.STORE, a=15, value=tile, **mode)
    bench.add(Op.RUN, faces=ALL_FACES, **mode)
    return [each.ravel() for each in bench.results(*range(len(instructions)), **mode)]


def formulas(a, b, c):
    x, y, i, j = a.view(np.float32), b.view(np.float32), a.view(np.int32), b.view(np.int32)
    integers = np.nan_to_num(x.astype(float), nan=2**31).clip(-(2**31), 2**31 - 1)
    comparisons = {
        Function.EQUAL: a == b,
        Function.LESS: i < j,
        Function.LESS_UNSIGNED: a < b,
        Function.FLOAT_EQUAL: x == y,
        Function.FLOAT_LESS: x < y,
        Function.FLOAT_AT_MOST: x <= y,
    }
    return {
        Function.INDEX: INDICES.ravel(),
        Function.ADD: a + b,
        Function.SUBTRACT: a - b,
        Function.MULTIPLY: a * b,
        Function.AND: a & b,
        Function.OR: a | b,
        Function.XOR: a ^ b,
        Function.SHIFT_LEFT: a << b % 32,
        Function.SHIFT_RIGHT: a >> b % 32,
        Function.SHIFT_SIGNED: i >> j % 32,
        **{function: -holds.astype(int) for function, holds in comparisons.items()},
        Function.FLOAT_MIN: np.where(rank(a) < rank(b), a, b),
        Function.FLOAT_MAX: np.where(rank(a) < rank(b), b, a),
        Function.SELECT: np.where(a, b, c),
        Function.TO_FLOAT: bits(i),
        Function.TO_INTEGER: integers.astype(int),
        Function.LEADING_ZEROS: np.array([32 - int(each).bit_length() for each in a]),
    }


def test_each_function_follows_its_formula(arch):
    bench = Bench(arch)
    rng = bench.rng

    def draw():
        integers = cases.patterns(rng, 32, 1024) >> rng.integers(32, size=1024)
        whole = bits(rng.standard_normal(1024) * 2.0 ** rng.integers(-2, 34, 1024))
        zeros = rng.integers(2, size=1024) << 31
        kinds = cases.operands(rng, F32, 1024), integers, -integers, whole, zeros
        return cases.mix(rng, *kinds).astype(np.uint32)

    for _ in range(2):
        a, c = draw(), draw()
        b = np.where(rng.random(1024) < 0.2, a, draw())
        with np.errstate(all="ignore"):
            expected = formulas(a, b, c)
        for first in range(0, len(expected), 8):
            functions = list(expected)[first : first + 8]
            results = apply(bench, (a, b, c), [(function, {}) for function in functions])
            for function, result in zip(functions, results, strict=True):
                assert np.array_equal(result, expected[function].astype(np.uint32)), function


def test_fma_agrees_with_mpfr(arch):
    bench = Bench(arch)
    signs = [(0, 0), (0, 1), (1, 0), (1, 1)]
    instructions = [(Function.FMA, {"negate_product": p, "negate_c": q}) for p, q in signs]
    for _ in range(3):
        a, b, c = cases.fma_operands(bench.rng, [F32] * 4, 1024)
        for (p, q), result in zip(signs, apply(bench, (a, b, c), instructions), strict=True):
            expected = cases.mpfr_fma([F32] * 4, a ^ p << 31, b, c ^ q << 31)
            cases.assert_same(result, expected, a, b, c)
    assert bench.multiply_adds == 3 * 4 * 1024


def test_the_value_stands_for_the_operand_that_is_named(arch):
    bench = Bench(arch)
    a, b, c = bench.rng.integers(1, 100, (3, 1024))
    instructions = [
        (Function.FMA, {"immediate": each, "value": int(bits(7))}) for each in Immediate
    ]
    expected = [a * b + c, 7 * b + c, a * 7 + c, a * b + 7]
    assert np.array_equal(apply(bench, bits([a, b, c]), instructions), bits(expected))


def test_a_narrow_store_rounds_unless_it_is_raw(arch):
    bench = Bench(arch)
    words = cases.operands(bench.rng, F32, 1024).astype(np.uint32).reshape(32, 32)
    bench.load(words, tile=SCRATCH)
    for function, tile in [
        (Function.LOAD, SCRATCH),
        (Function.STORE, SCRATCH),
        (Function.LOAD, SCRATCH),
        (Function.STORE, 6),
        (Function.STORE_RAW, 7),
        (Function.LOAD, 7),
        (Function.STORE, 3),
    ]:
        define(bench, function, value=tile, wide=0)
    bench.add(Op.RUN, faces=ALL_FACES)
    rounded, raw, again = bench.results(6, 7, 3)
    assert np.array_equal(rounded >> 16, to_bf16(words))
    assert np.array_equal([raw, again], [words & 0xFFFF0000] * 2)


@pytest.mark.parametrize("faces", [0b0000, 0b0001, 0b0110, 0b1000, 0b1101])
def test_a_cleared_face_is_zero_until_each_element_is_stored(arch, faces):
    bench = Bench(arch)
    for stale in noise(bench, 2):
        bench.load(stale, wide=1)
        bench.results(wide=1)
    for _ in range(2):
        define(bench, Function.LOAD, d=0)
        define(bench, Function.INDEX, d=1)
        define(bench, Function.ADD, d=0, a=0, b=1)
        define(bench, Function.STORE, a=0)
    bench.add(Op.RUN, faces=faces, wide=1)
    chosen = faces >> INDICES // 512 * 2 + INDICES // 16 % 2 & 1
    assert np.array_equal(*bench.results(0, wide=1), 2 * INDICES * chosen)
    assert len(bench.log["finished"]) == 3


def test_a_full_program_runs_and_is_then_forgotten(arch):
    bench = Bench(arch)
    define(bench, Function.LOAD)
    for step in range(VECTOR_PROGRAM - 2):
        add_one = {"immediate": Immediate.B, "value": 1}
        define(bench, Function.ADD, d=(step + 1) % 16, a=step % 16, **add_one)
    define(bench, Function.STORE, a=(VECTOR_PROGRAM - 2) % 16)
    bench.add(Op.RUN, faces=1, wide=1)
    bench.add(Op.RUN, faces=1, wide=1)
    assert set(bench.results(0, wide=1)[0][:16, :16].flat) == {VECTOR_PROGRAM - 2}


@pytest.mark.parametrize(("reads", "cycles"), [(0, 3), (1, 4)])
def test_only_what_needs_a_fresh_fma_waits(arch, reads, cycles):
    bench = Bench(arch)
    define(bench, Function.INDEX, d=0)
    define(bench, Function.FMA, d=1)
    define(bench, Function.STORE, a=reads)
    bench.add(Op.RUN, faces=ALL_FACES, wide=1)
    assert bench.run()
    (start,), (end,) = bench.log[Op.RUN], bench.log["finished"]
    assert end - start == cycles * 1024 // bench.arch.vector_lanes + 1
