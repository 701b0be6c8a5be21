"""A late number must give each tile what Python, or comptime arithmetic, would give it alone."""

import operator
import random

import numpy as np
import pytest

from waferlab.firmware.csl import numbers, types
from waferlab.firmware.csl.late.group import Group
from waferlab.firmware.csl.late.number import Late, late
from waferlab.firmware.errors import InputError

TILES = 24
FLOATS = types.F16, types.BF16, types.F32, types.COMPTIME_FLOAT
INTEGERS = types.I16, types.U32, types.I64, types.U64, types.COMPTIME_INT


def attempt(function, *arguments):
    try:
        return function(*arguments)
    except (ArithmeticError, InputError, ValueError) as error:
        return type(error)


def check(function, *columns):
    """Returns the number of groups that it took."""
    found, waiting, groups = {}, [np.arange(TILES)], 0
    while waiting:
        group, groups = Group(waiting.pop()), groups + 1
        with group.evaluated():
            given = [late(np.array(each, object)[group.members]) for each in columns]
            result = attempt(function, *given)
            for at, tile in enumerate(group.members):
                found[tile] = result.values().item(at) if type(result) is Late else result
        waiting += group.others
    for tile, row in enumerate(zip(*columns, strict=True)):
        expected = attempt(function, *row)
        same = repr if isinstance(expected, float) else lambda each: each  # for NaN and -0
        assert same(found[tile]) == same(expected), row
    return groups


def integers(rng, bits):
    corners = [0, 1, -1, (1 << bits) - 1, -(1 << bits)]
    return [rng.choice([*corners, rng.randrange(-(1 << bits), 1 << bits)]) for _ in range(TILES)]


@pytest.mark.parametrize("bits", [3, 16, 31, 32, 53, 54, 61, 62, 63, 64, 100])
def test_pythons_operators(bits):
    rng = random.Random(bits)
    left, right, counts = integers(rng, bits), integers(rng, bits), integers(rng, 6)
    for name in ("add", "sub", "mul", "and_", "or_", "xor", "eq", "ne", "lt", "ge"):
        assert check(getattr(operator, name), left, right) == 1
        assert check(getattr(operator, name), [1 << bits] * TILES, right) == 1
    for function in (operator.floordiv, operator.mod, operator.truediv):
        assert check(function, left, right) <= 2
    for function in (operator.lshift, operator.rshift):
        assert check(function, left, counts) <= 2
    for function in (abs, operator.neg, operator.invert, lambda n: n.bit_length()):
        assert check(function, left) == 1
    assert check(operator.le, left, [float(each) for each in left]) == 1


@pytest.mark.parametrize(
    "function",
    [
        str,
        "{:#x}".format,
        lambda n: {1: "one"}.get(n),
        lambda n: "abcdefghijklmnop"[n],
        lambda n: (1,) * n,
        lambda n: n in range(3),
        lambda n: n.to_bytes(1, "little", signed=True),
        lambda n: isinstance(n, int) and max(n, 2) == 2,
    ],
)
def test_code_that_expects_an_int(function):
    check(function, integers(random.Random(0), 3))


@pytest.mark.parametrize("type_", FLOATS, ids=str)
def test_floats(type_):
    rng, form = random.Random(0), type_.format
    corners = [0, 1, form.one, form.infinity - 1, form.infinity, form.nan, form.infinity + 1]
    for _ in range(4):
        left, right = (
            [
                rng.choice([rng.choice(corners), rng.randrange(form.sign)])
                | form.sign * rng.randrange(2)
                for _ in range(TILES)
            ]
            for _ in range(2)
        )
        for symbol in "+-*/":
            check(numbers.on_floats, [symbol] * TILES, [type_] * TILES, left, right)
        if type_ in (types.F16, types.F32):
            assert check(numbers.square_root, [type_] * TILES, left) == 1
            assert check(numbers.multiply_add, [type_] * TILES, left, right, left[::-1]) == 1
        doubles = [numbers.to_float(type_, each) for each in left]
        for to in FLOATS:
            assert check(numbers.to_bits, [to] * TILES, doubles) == 1
        for to in INTEGERS:
            assert check(numbers.to_integer, [to] * TILES, doubles) <= 2
    for bits in (12, 25, 53, 54, 70):
        assert check(numbers.to_bits, [type_] * TILES, integers(rng, bits)) == 1


def test_a_multiply_add_is_rounded_once():
    """Each product is half way between two f32s, and a double would lose what is added to it."""
    factors = [numbers.to_bits(types.F32, 4097.0 + 2 * each) for each in range(TILES)]
    tiny = [numbers.to_bits(types.F32, (-1) ** (each // 2) * 2.0**-60) for each in range(TILES)]
    check(numbers.multiply_add, [types.F32] * TILES, factors, factors[:1] * TILES, tiny)
