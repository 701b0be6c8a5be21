import itertools

import numpy as np
import pytest

from tests.hdl.tensix.compute.bench import BOTH, EVERY_ARCH, Bench, bits
from waferlab.firmware.tensix.commands import SCRATCH, Op, Shape, Src

pytestmark = pytest.mark.parametrize("arch", EVERY_ARCH)
UPPER_19, UPPER_16 = np.uint32(0xFFFFE000), np.uint32(0xFFFF0000)
PARTS = {
    Shape.WHOLE: np.s_[:, :],
    Shape.ROW: np.s_[:1, :],
    Shape.COLUMN: np.s_[:, :1],
    Shape.ELEMENT: np.s_[:1, :1],
}


def small_integers(bench, count):
    """Their products and sums are exact, even in a narrow tile."""
    return bench.rng.integers(-2, 3, (count, 32, 32)).astype(np.float32)


def noise(bench, count):
    return bench.rng.integers(1 << 32, size=(count, 32, 32), dtype=np.uint32)


def only(shape, values):
    kept = np.zeros((32, 32), values.dtype)
    kept[PARTS[shape]] = values[PARTS[shape]]
    return kept


def rank(words):
    """In the order of sign and magnitude. It undoes itself."""
    signed = words.view(np.int32)
    return signed ^ (signed >> 31 & 0x7FFFFFFF)


@pytest.mark.parametrize(
    "op", [Op.MATMUL, Op.ADD, Op.SUBTRACT, Op.MULTIPLY], ids=lambda each: each.name
)
def test_arithmetic_takes_the_right_elements(arch, op):
    bench = Bench(arch, stalls=0.2)
    for shape, transpose, accumulate in itertools.product(Shape, (0, 1), (0, 1)):
        a, b, d = small_integers(bench, 3)
        wide, tile, fidelity = bench.rng.integers((2, 4, 2))
        bench.load(bits(d), tile=tile, wide=wide)
        bench.unpack(Src.A, bits(a.T if transpose else a))
        bench.unpack(Src.B, bits(b))
        how = {"shape": shape, "transpose": transpose, "accumulate": accumulate}
        bench.add(op, tile=tile, wide=wide, fidelity=fidelity, **how)
        (result,) = bench.results(tile, wide=wide)

        part, d = b[PARTS[shape]], d * accumulate
        expected = {
            Op.MATMUL: only(shape, d + b @ a),
            Op.ADD: d + a + part,
            Op.SUBTRACT: d + a - part,
            Op.MULTIPLY: d + a * part,
        }
        assert np.array_equal(result, bits(expected[op] + 0)), how


@pytest.mark.parametrize("op", [Op.MATMUL, Op.MULTIPLY], ids=lambda each: each.name)
def test_each_phase_adds_the_product_of_two_slices(arch, op):
    bench = Bench(arch)
    a, b = bench.rng.integers(1024, 2048, (2, 32, 32))
    b = b * np.eye(32, dtype=int) if op == Op.MATMUL else b
    product = np.matmul if op == Op.MATMUL else np.multiply
    phases = [product(b & right, a & left) for right in (0x7F0, 0xF) for left in (0x7C0, 0x3E)]
    bench.unpack(Src.A, bits(a))
    bench.unpack(Src.B, bits(b))
    for fidelity in range(4):
        bench.add(op, tile=fidelity, wide=1, fidelity=fidelity, keep=BOTH)
    assert np.array_equal(bench.results(*range(4), wide=1), bits(np.cumsum(phases, axis=0)))
    assert bench.multiply_adds == 4 * 1024 * (32 if op == Op.MATMUL else 1)


def test_commands_that_follow_at_once_see_each_other(arch):
    bench = Bench(arch)
    a, b = small_integers(bench, 2)
    bench.unpack(Src.A, bits(a))
    bench.unpack(Src.B, bits(b))
    for op in (Op.ADD, Op.MULTIPLY, Op.SUBTRACT, Op.MATMUL):
        bench.add(op, wide=1, accumulate=1, keep=BOTH)
    bench.add(Op.MOVE, wide=1, src=Src.A)
    bench.add(Op.SUBTRACT, tile=1, wide=1, transpose=1)
    first = 2 * a + a * b + b @ a
    assert np.array_equal(bench.results(0, 1, wide=1), bits([first + 0, first.T - b + 0]))


def test_copy_moves_bits_unchanged(arch):
    bench = Bench(arch, stalls=0.2)
    for shape, wide in itertools.product(Shape, (0, 1)):
        a, b = noise(bench, 2)
        transpose = bench.rng.integers(2)
        bench.unpack(Src.A, a.T if transpose else a)
        bench.unpack(Src.B, b)
        for src in (Src.A, Src.B, BOTH):
            how = {"shape": shape, "transpose": transpose, "keep": BOTH * (src != BOTH)}
            bench.add(Op.COPY, src=src, tile=src, wide=wide, **how)
        b = np.broadcast_to(b[PARTS[shape]], b.shape)
        expected = np.array([a & UPPER_19, b & UPPER_19, a & UPPER_16 | b >> 16])
        results = bench.results(1, 2, 3, wide=wide)
        assert np.array_equal(results, expected if wide else expected & UPPER_16)


@pytest.mark.parametrize("shape", list(Shape)[1:], ids=lambda each: each.name)
def test_max_orders_by_sign_and_magnitude(arch, shape):
    bench = Bench(arch)
    axis = {Shape.ROW: 0, Shape.COLUMN: 1, Shape.ELEMENT: None}[shape]
    for negative, accumulate, cleared in itertools.product((0, 1), repeat=3):
        wide, transpose = bench.rng.integers(2, size=2)
        a, d = noise(bench, 2) | np.uint32(negative << 31)
        d = np.where(bench.rng.random(d.shape) < 0.5, d, d >> 8 | np.uint32(0x7F000000))
        kept = np.uint32(0xFFFFFFFF) if wide else UPPER_16
        if not cleared:
            bench.load(d, wide=wide)
        bench.unpack(Src.A, a.T if transpose else a)
        bench.add(Op.MAX, shape=shape, wide=wide, transpose=transpose, accumulate=accumulate)
        expected = np.broadcast_to(rank(a & UPPER_19).max(axis, keepdims=True), a.shape)
        if accumulate and not cleared:
            expected = np.maximum(expected, rank(d & kept))
        expected = only(shape, rank(expected).view(np.uint32) & kept)
        assert np.array_equal(*bench.results(0, wide=wide), expected)


@pytest.mark.parametrize("src", Src, ids=lambda each: each.name)
def test_move_fills_one_bank_while_the_unpacker_fills_the_other(arch, src):
    bench = Bench(arch)
    d, later = noise(bench, 2)
    bench.load(d, tile=SCRATCH)
    assert bench.run()
    bench.add(Op.GRANT, src=src)
    bench.unpack(src, later)
    bench.add(Op.COPY, src=src, tile=0, wide=1, keep=src)
    bench.add(Op.MOVE, src=src, tile=SCRATCH)
    bench.add(Op.COPY, src=src, tile=1, wide=1)
    bench.add(Op.COPY, src=src, tile=2, wide=1)
    assert np.array_equal(bench.results(0, 1, 2, wide=1), np.array([0 * d, d, later]) & UPPER_19)
