from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from waferlab.firmware.errors import InputError
from waferlab.firmware.tensix.arch import SMALL
from waferlab.firmware.tensix.buffers import Allocator
from waferlab.firmware.tensix.encodings import decode, encode, tilize
from waferlab.firmware.tensix.floorplan import Floorplan
from waferlab.firmware.tensix.formats import DataFormat
from waferlab.firmware.tensix.tensors import Cut, Shards, TensorSpec

BF16, BFP8 = DataFormat.Float16_b, DataFormat.Bfp8_b
GRID = [(x, y) for y in range(3) for x in range(3)]


def test_a_tile_is_four_faces_in_reading_order():
    tiles = tilize(np.arange(64 * 64).reshape(64, 64))
    assert tiles[0, [0, 15, 16, 256, 512, 1023]].tolist() == [0, 15, 64, 16, 16 * 64, 31 * 65]
    assert tiles[:, 0].tolist() == [0, 32, 32 * 64, 32 * 65]


def test_bf16_rounds_to_nearest_even_and_keeps_a_nan():
    bits = np.random.default_rng(3).integers(0, 1 << 32, 20_000, np.uint32)
    values = np.concatenate([bits, bits & 0xFFFF_0000 | 0x8000]).view(np.float32)
    values = values[~np.isnan(values)]
    assert encode(values, BF16) == values.astype(ml_dtypes.bfloat16).tobytes()
    nans = np.array([0x7F80_0001, 0xFFFF_FFFF, 0x7F81_0000], np.uint32).view(np.float32)
    assert np.frombuffer(encode(nans, BF16), "<u2").tolist() == [0x7FC0, 0xFFFF, 0x7F81]


def test_bfp8_rounds_each_face_row_to_its_largest_exponent():
    random = np.random.default_rng(4)
    rows = random.integers(-512, 512, (64, 16)) * 2.0 ** random.integers(-12, 0, (64, 16))
    rows[0, :3] = 255.5, -1e-3, 1e-40
    rows[1] = 0
    rows = rows.astype(np.float32)
    data = encode(rows, BFP8)
    assert len(data) == BFP8.tile_bytes
    for number, (row, got) in enumerate(zip(rows, decode(data, BFP8).reshape(64, 16), strict=True)):
        assert data[number] == np.abs(row).max().view(np.uint32) >> 23
        step = Fraction(2) ** (data[number] - 133)
        wanted = [max(-127, min(127, round(Fraction(float(each)) / step))) * step for each in row]
        assert got.tolist() == wanted
    assert 0x80 not in data[64:]


@pytest.mark.parametrize("shape", [(), (5,), (33, 70), (2, 3, 5, 40), (0, 7), (3, 0)])
@pytest.mark.parametrize("tiled", [True, False])
@pytest.mark.parametrize("format", sorted({*DataFormat} - {BFP8}))
def test_every_shape_comes_back(shape, tiled, format):
    spec = TensorSpec(shape, format, tiled)
    array = np.random.default_rng(5).integers(0, 200, shape)
    data = spec.encode(array)
    assert len(data) == spec.pages * spec.page_bytes
    np.testing.assert_array_equal(spec.decode(data), array, strict=False)
    assert spec.decode(data).shape == shape


def test_each_matrix_of_a_batch_is_padded():
    spec = TensorSpec((2, 3, 40))
    assert (spec.padded_shape, spec.pages) == ((2, 32, 64), 4)
    wanted = np.pad(np.ones((2, 3, 40)), ((0, 0), (0, 29), (0, 24)), constant_values=-np.inf)
    assert (spec.decode(spec.encode(np.ones((2, 3, 40)), -np.inf), padded=True) == wanted).all()


def test_integers_are_kept_or_refused():
    assert encode(np.array([-1], np.int32), DataFormat.UInt32) == b"\xff" * 4
    with pytest.raises(InputError, match="does not fit uint16"):
        encode([70_000], DataFormat.UInt16)


@pytest.mark.parametrize(
    ("shards", "worker", "corner"),
    [
        (Shards(Cut.HEIGHT, (32, 96), GRID), (1, 0), (32, 0)),
        (Shards(Cut.WIDTH, (64, 32), GRID[::3]), (0, 2), (0, 64)),
        (Shards(Cut.BLOCK, (32, 32), GRID), (2, 1), (32, 64)),
        (Shards(Cut.BLOCK, (32, 32), GRID, transposed=True), (1, 2), (32, 64)),
        (Shards(Cut.BLOCK, (32, 64), GRID), (0, 1), (32, 0)),
    ],
)
@pytest.mark.parametrize("tiled", [True, False])
def test_a_worker_holds_its_part_as_a_tensor_of_its_own(shards, worker, corner, tiled):
    array = np.arange(64 * 96).reshape(64, 96)
    spec = TensorSpec(array.shape, DataFormat.Int32, tiled, "l1", shards)
    images = spec.allocate(Allocator(Floorplan(SMALL, 3, 3))).scatter(spec.encode(array))
    part = array[corner[0] :, corner[1] :][: shards.shape[0], : shards.shape[1]]
    assert images[worker] == TensorSpec(part.shape, DataFormat.Int32, tiled).encode(part)
    assert (spec.decode(spec.encode(array)) == array).all()


@pytest.mark.parametrize(
    ("shards", "message"),
    [
        (Shards(Cut.HEIGHT, (16, 96), GRID), "whole tiles, not 16 x 96"),
        (Shards(Cut.HEIGHT, (32, 32), GRID), "across its width"),
        (Shards(Cut.WIDTH, (32, 32), GRID), "across its height"),
        (Shards(Cut.WIDTH, (64, 32), GRID[:2]), "into 3, for only 2 cores"),
        (Shards(Cut.BLOCK, (32, 32), GRID[:6], transposed=True), r"lacks the core \(0, 2\)"),
    ],
)
def test_shards_that_do_not_fit_are_refused(shards, message):
    with pytest.raises(InputError, match=message):
        TensorSpec((64, 96), kind="l1", shards=shards)
