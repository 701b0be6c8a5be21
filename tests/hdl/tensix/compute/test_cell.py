"""Where the matrix unit's arithmetic differs from IEEE's. Lockstep covers the rest."""

import functools

import numpy as np
import pytest

from tests.hdl.tensix.compute.bench import Bench, bits
from waferlab.firmware.tensix.commands import Op, Src

INF, TINY = float("inf"), 2.0**-126
# The elements of A and of B that meet, D, whether it is wide, and the result.
CASES = {
    "a product rounds to its group's unit": (Op.MATMUL, [1, 2**-11], [1, 1], 0, 1, 1 + 2**-10),
    "and away from zero": (Op.MATMUL, [1, -(2**-11)], [1, 1], 0, 1, 1 - 2**-10),
    "a smaller product vanishes": (Op.MATMUL, [1, 2**-12], [1, 1], 0, 1, 1),
    "but not in the other group": (Op.MATMUL, [1, *[0] * 7, 2**-12], [1] * 9, 0, 1, 1 + 2**-12),
    "a zero factor sets no exponent": (Op.MATMUL, [0, 2**-20], [2**127, 1], 0, 1, 2**-20),
    "the largest sum": (Op.MATMUL, [-1.9375] * 16, [127 / 64] * 16, -1, 1, -1 - 3937 / 64),
    "a sum's tie goes upwards": (Op.MULTIPLY, [2**-24], [1], 1, 1, 1 + 2**-23),
    "even a negative one's": (Op.MULTIPLY, [-(2**-24)], [1], 1.5, 1, 1.5),
    "the tie of D goes away from zero": (Op.MULTIPLY, [1.5], [1], -(2**-24), 1, 1.5 - 2**-23),
    "a narrow tie goes away from zero": (Op.MULTIPLY, [-(2**-8)], [1], -1, 0, -1 - 2**-7),
    "a narrow sum rounds twice": (Op.MULTIPLY, [1.875 * 2**-9], [1], 1, 0, 1 + 2**-7),
    "minus one last place": (Op.MULTIPLY, [1], [1], -1 - 2**-23, 1, -(2**-23)),
    "plus one last place": (Op.MULTIPLY, [-1], [1], 1 + 2**-23, 1, 2**-23),
    "a subnormal factor is zero": (Op.MULTIPLY, [TINY / 2], [2**100], 0, 1, 0),
    "a product is flushed by its exponents": (Op.MULTIPLY, [1.5 * TINY], [0.75], 0, 1, 0),
    "a subnormal result is plus zero": (Op.ADD, [TINY], [-1.5 * TINY], 0, 1, 0),
    "a subnormal D is zero": (Op.ADD, [TINY], [0], TINY / 2, 1, TINY),
    "overflow": (Op.MULTIPLY, [-(2.0**127)], [4], 0, 0, -INF),
    "infinity is only a large number": (Op.MULTIPLY, [INF], [0.25], 0, 1, 2.0**126),
    "and cancels": (Op.SUBTRACT, [INF], [INF], 0, 1, 0),
    "an addition has eleven bits": (Op.ADD, [2**-11], [1], 0, 1, 1 + 2**-10),
    "terms that cancel still round D": (Op.SUBTRACT, [2**24], [2**24], 3, 1, 4),
}


@functools.cache
def results(op, wide, arch="small"):
    """The cases of one kind share a tile. Each has a place on its diagonal."""
    own = {name: case for name, case in CASES.items() if (case[0], case[4]) == (op, wide)}
    a, b, d = np.zeros((3, 32, 32))
    for at, (_, left, right, old, _, _) in enumerate(own.values()):
        first = 0 if op == Op.MATMUL else at
        terms = slice(first, first + len(left))
        a[terms, at], b[at, terms], d[at, at] = left, right, old
    bench = Bench(arch)
    bench.load(bits(d), wide=wide)
    bench.unpack(Src.A, bits(a))
    bench.unpack(Src.B, bits(b))
    bench.add(op, wide=wide, accumulate=1)
    return dict(zip(own, bench.results(0, wide=wide)[0].diagonal(), strict=False))


@pytest.mark.parametrize("name", CASES)
def test_the_arithmetic_is_silicons(name):
    op, *_, wide, expected = CASES[name]
    assert results(op, wide)[name] == bits(expected)


@pytest.mark.slow
def test_with_the_erratum_minus_one_last_place_alone_is_misread():
    found = results(Op.MULTIPLY, 1, "lopsided")
    assert found == results(Op.MULTIPLY, 1) | {"minus one last place": bits(-16)}
