import itertools

import numpy as np
import pytest

from tests.hdl.lib.floating import cases
from tests.hdl.tensix.compute.bench import EVERY_ARCH, Bench, bits, tiled, untiled, upper
from waferlab.firmware.floats import F32
from waferlab.firmware.tensix.commands import Format, Op, Src

pytestmark = pytest.mark.parametrize("arch", EVERY_ARCH)
GAP = 0xA5


def awkward(bench):
    values = cases.operands(bench.rng, F32, 1024)
    return values.astype(np.uint32).reshape(32, 32)


def to_bf16(words):
    rounded = upper(words.astype(np.uint64) + 0x7FFF + (words >> 16 & 1))
    nan = upper(words) | np.where(words & 0x7F0000, 0, 0x40).astype(np.uint16)
    return np.where(np.isnan(words.view(np.float32)), nan, rounded)


def laid_out(tile, stride):
    """The tile's bytes in L1."""
    if not stride:
        return tiled(tile).view(np.uint8).ravel()
    rows = np.full((32, 16 * stride), GAP, np.uint8)
    rows[:, : tile[0].nbytes] = tile.view(np.uint8)
    return rows.ravel()


def pack(bench, words, before, **fields):
    """What becomes of the bytes `before`, which must not spill over."""
    address = bench.store(np.pad(before, 16, constant_values=GAP)) + 16
    bench.load(words, wide=1)
    bench.add(Op.COMMIT)
    bench.add(Op.PACK, wide=1, address=address, **fields)
    bench.add(Op.RELEASE)
    assert bench.run()
    after = bench.l1[address - 16 : address + len(before) + 16]
    assert set(after[:16]) == set(after[-16:]) == {GAP}
    return after[16:-16]


@pytest.mark.parametrize("stride", [0, 8, 13])
def test_unpacking_keeps_the_bits_of_each_format(arch, stride):
    bench = Bench(arch, stalls=0.3)
    for src in Src:
        words = bench.rng.integers(1 << 32, size=(32, 32), dtype=np.uint32)
        expected = {
            Format.BF16: words & 0xFFFF0000,
            Format.FP32: words & 0xFFFFE000,
            Format.HIGH: words & 0xFFFF0000,
            Format.LOW: words << 16,
        }
        for tile, format in enumerate(expected):
            address = bench.store(laid_out(words if format else upper(words), stride))
            bench.add(Op.UNPACK, src=src, format=format, stride=stride, address=address)
            bench.add(Op.COPY, src=src, tile=tile, wide=1)
        assert np.array_equal(bench.results(*range(4), wide=1), list(expected.values()))


def test_bfp8_is_normalised_and_flushed(arch):
    bench = Bench(arch, stalls=0.3)
    expected = []
    for tile, src in enumerate((Src.A, Src.B, Src.A, Src.B)):
        exponents = bench.rng.choice([*range(9), 100, 127, 200, 254], 64).astype(np.uint8)
        elements = bench.rng.permutation(1024).astype(np.uint8).reshape(64, 16)
        address = bench.store(np.append(exponents, elements))
        bench.add(Op.UNPACK, src=src, format=Format.BFP8, address=address)
        bench.add(Op.COPY, src=src, tile=tile)
        sizes = (elements & 127) * 2.0 ** (exponents[:, None] - 133.0)
        expected.append(untiled(np.where(sizes < 2.0**-126, 0, sizes * (-1.0) ** (elements >> 7))))
    assert np.array_equal(bench.results(*range(4)), bits(expected))


@pytest.mark.parametrize("format", [Format.BF16, Format.FP32], ids=["bf16", "fp32"])
def test_packing_adds_rectifies_and_rounds(arch, format):
    bench = Bench(arch, stalls=0.3)
    for stride, accumulate, relu in itertools.product((0, 11), (0, 1, 1), (0, 1)):
        new = awkward(bench)
        close = new + bench.rng.integers(-3 << 23, 3 << 23, new.shape) // 4 ** (new % 12)
        old = np.where(bench.rng.random(new.shape) < 0.5, awkward(bench), close.astype(np.uint32))
        old ^= bench.rng.integers(2, size=new.shape, dtype=np.uint32) << 31
        old = old if format else old & 0xFFFF0000
        with np.errstate(all="ignore"):
            total = old.view(np.float32) + new.view(np.float32)
        value = np.where(np.isnan(total), F32.nan, bits(total)) if accumulate else new
        value = np.where(relu & value >> 31, 0, value)

        before = laid_out(old if format else upper(old), stride)
        after = pack(
            bench, new, before, format=format, stride=stride, accumulate=accumulate, relu=relu
        )
        assert np.array_equal(after, laid_out(value if format else to_bf16(value), stride))


@pytest.mark.parametrize("relu", [0, 1])
def test_packing_shares_an_exponent_in_each_face_row(arch, relu):
    bench = Bench(arch, stalls=0.3)
    for spread in (1, 4, 12, 255):
        words = tiled(awkward(bench)) & 0x807FFFFF
        tops = bench.rng.choice([0, 1, 3, 127, 255], (64, 1))
        words |= (tops - bench.rng.integers(spread, size=(64, 16))).clip(0).astype(np.uint32) << 23
        after = pack(bench, untiled(words), np.zeros(1088, np.uint8), format=Format.BFP8, relu=relu)

        words = np.where(relu & words >> 31, 0, words).astype(np.int64)
        fields = words >> 23 & 255
        shared = fields.max(axis=1, keepdims=True)
        scaled = (words & 0x7FFFFF | 1 << 23) * 2.0 ** (fields - shared - 17)
        sizes = np.where(fields, np.rint(scaled).clip(max=127), 0)
        assert np.array_equal(after, np.append(shared, sizes + 128 * (words >> 31) * (sizes > 0)))
