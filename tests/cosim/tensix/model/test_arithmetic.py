import numpy as np
import pytest

from waferlab.cosim.riscv.floats import arithmetic
from waferlab.cosim.tensix.model import floats, matrix, tiles
from waferlab.firmware.floats import F32
from waferlab.firmware.tensix.commands import Format


def bits(*values):
    return np.array(values, np.float32).view(np.uint32)


def words(*values):
    return np.array(values, np.uint32)


def test_each_phase_adds_one_pair_of_slices():
    a, b = bits(1 + 2**-5 + 2**-10), bits(1 + 2**-7)  # the last bit of a is never used
    results = [matrix.multiply(a, b, bits(0), phases=n, wide=True) for n in (1, 2, 3, 4)]
    sums = np.cumsum([1, 2**-5, 2**-7, 2**-12])
    np.testing.assert_array_equal(np.concatenate(results), bits(*sums))


def test_products_are_aligned_within_groups_of_eight():
    b, d = bits(*[1] * 16).reshape(1, 16), bits(0).reshape(1, 1)
    for place, expected in (7, 1), (8, 1 + 2**-12):
        a = np.zeros((16, 1), np.float32)
        a[0], a[place] = 1, 2**-12
        assert matrix.matmul(a.view(np.uint32), b, d, phases=1, wide=True) == bits(expected)


@pytest.mark.parametrize(
    ("a", "b", "d", "wide", "expected"),
    [
        (1, 2**-8, 0, False, 1 + 2**-7),  # a tie goes away from zero
        (1, 2**-12, 0, True, 1),  # a sum has 11 bits
        (2**-127, 2**-127, 0, True, 0),
        (2**127, 2**127, 0, True, np.inf),
        (np.inf, -np.inf, 0, True, 0),
        (1, 0, -1 - 2**-23, True, -(2**-23)),
    ],
)
def test_sums(a, b, d, wide, expected):
    assert matrix.add(bits(a), bits(b), bits(d), wide=wide) == bits(expected)


def test_silicons_mistake_is_made_on_request():
    assert matrix.add(bits(1), bits(0), bits(-1 - 2**-23), wide=True, erratum=True) == bits(-16)


def test_multiply_add_equals_the_exact_one():
    rng = np.random.default_rng(0)
    a, b, c = rng.integers(0, 2**32, (3, 6000), np.uint32)
    # Products that are ties of f32 values, beside addends that an f64 sum would lose.
    a[:2000] = bits(*(1 + rng.integers(0, 2**11, 2000) * 2.0**-11 + 2.0**-12))
    b[:2000] = bits(1 + 2**-12)
    with np.errstate(all="ignore"):
        c[2000:4000] = (-a.view(np.float32) * b.view(np.float32)).view(np.uint32)[2000:4000]
    expected = list(map(arithmetic(F32).multiply_add, a.tolist(), b.tolist(), c.tolist()))
    assert floats.multiply_add(a, b, c).tolist() == expected


def test_bf16_rounds_to_even_and_keeps_nans():
    given = words(0x3F80_8000, 0x3F81_8000, 0x7F7F_FFFF, 0xFF80_0001, 0x7FFF_FFFF)
    assert (floats.round_to_bf16(given) >> 16).tolist() == [0x3F80, 0x3F82, 0x7F80, 0xFFC0, 0x7FFF]


def test_bfp8_shares_the_greatest_exponent():
    tile = np.zeros(1024, np.uint32)
    tile[:5] = bits(127.75, -2.5, 3.5, -0.25, 64)
    packed = tiles.pack(Format.BFP8, tile, relu=False)
    assert (list(packed[:5]), packed[1024]) == ([127, 0x82, 4, 0, 64], 133)
    unpacked = tiles.unpack(Format.BFP8, packed[1024:] + packed[:1024])
    np.testing.assert_array_equal(unpacked[:6], bits(127, -2, 4, 0, 64, 0))
