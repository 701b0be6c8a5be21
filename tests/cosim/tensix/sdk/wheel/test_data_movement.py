import pytest
import torch

from tests.cosim.tensix.sdk.wheel.hosting import bits, randn

SHAPE, TILES = (64, 96), 6
TILE_READER = "data_movement/copy/reader_unary_start_id"
TILE_WRITER = "data_movement/copy/writer_unary_start_id"


def test_a_copy_from_blocks_in_l1_to_bands_in_dram(host):
    ttnn = host.ttnn
    bands = ttnn.ShardSpec(
        ttnn.num_cores_to_corerangeset(2, (2, 1)), (32, 96), ttnn.ShardOrientation.ROW_MAJOR
    )
    memory = ttnn.MemoryConfig(ttnn.TensorMemoryLayout.HEIGHT_SHARDED, ttnn.BufferType.DRAM, bands)
    a = host.tensor(x := randn(*SHAPE), memory=host.sharded(SHAPE, "BLOCK", 3, 2))
    out = host.output(*SHAPE, memory=memory)
    host.split(TILES)
    host.buffers(0)
    host.reader(TILE_READER, [a], lambda *part: [a, *part])
    host.writer(TILE_WRITER, [0, out], lambda *part: [out, *part])
    assert torch.equal(host.run(a, out), x)


@pytest.mark.parametrize(
    "name",
    [
        "data_movement/copy/{}_unary_stick_start_id",
        "../kernel/{}_unary_stick_layout_interleaved_start_id",
    ],
)
def test_a_copy_of_rows(host, name):
    a = host.tensor(x := randn(10, 50), tiled=False)
    out = host.output(10, 50, tiled=False, memory=host.ttnn.L1_MEMORY_CONFIG)
    host.split(10)
    host.buffers(0, page_bytes=128)
    host.reader(name.format("reader"), [0, 0, a], lambda *part: [a, 100, *part, 1])
    host.writer(name.format("writer"), [0, 0, out], lambda *part: [out, 100, *part, 1])
    assert torch.equal(host.run(a, out), x)


def test_transpose(host):
    a, out = host.tensor(x := randn(2, *SHAPE)), host.output(2, 96, 64)
    host.buffers(0, 16)
    host.reader(
        "data_movement/transpose/reader_unary_transpose_wh_interleaved", [a], [a, 2, 2, 3, 6]
    )
    host.compute("data_movement/transpose/transpose_wh", [], [12])
    host.writer(TILE_WRITER, [16, out], [out, 12, 0])
    assert torch.equal(host.run(a, out), x.mT)


def test_transpose_of_shards(host):
    a = host.tensor(x := randn(2, *SHAPE), memory=host.sharded((2, *SHAPE), "HEIGHT", 2))
    out = host.output(2, 96, 64, memory=host.sharded((2, 96, 64), "HEIGHT", 2))
    host.use_grid(2, 1)
    host.buffer_in(0, a)
    host.buffer_in(16, out)
    host.reader("data_movement/sharded/reader_unary_sharded", [0], [TILES])
    host.compute("data_movement/transpose/transpose_wh_sharded", [0, 16], [TILES, TILES, 1, 2, 3])
    host.writer("data_movement/sharded/writer_unary_sharded", [16], [TILES])
    assert torch.equal(host.run(a, out), x.mT)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_tilize(host, dtype):
    a = host.tensor(
        x := torch.randn(SHAPE).to(dtype), tiled=False, memory=host.sharded(SHAPE, "HEIGHT", 2)
    )
    out = host.output(*SHAPE, dtype=a.dtype)
    host.use_grid(2, 1)
    host.buffer_in(0, a)
    host.program.cbs[0].format_descriptors[0].page_size = host.ttnn.tile_size(a.dtype)
    host.buffers(16, pages=3, dtype=a.dtype)
    host.reader("data_movement/sharded/reader_unary_sharded", [0], [3])
    host.compute("data_movement/tilize/device/tilize", [0, 16, 1, 3], exact=dtype is torch.float32)
    host.writer(TILE_WRITER, [16, out], lambda x, _: [out, 3, 3 * x])
    assert torch.equal(host.run(a, out), x)


@pytest.mark.parametrize("name", ["untilize", "compute_untilize"])
def test_untilize_without_the_padding(host, name):
    a, out = host.tensor(x := randn(50, 80)), host.output(50, 80, tiled=False)
    host.buffers(0, 16, pages=3)
    host.reader("data_movement/untilize/reader_unary_start_id", [0, a], [a, TILES, 0])
    host.compute(
        f"data_movement/untilize/{'device/' * (name == 'untilize')}{name}", [2, 3, 0, 16, 8]
    )
    host.writer(
        "data_movement/untilize/writer_untilize_interleaved",
        [16, 160, out, 3],
        [out, 2, 0, 192, 50, 64, 0],
    )
    assert torch.equal(host.run(a, out), x)


def test_interleaved_to_sharded_with_a_change_of_format(host):
    a = host.tensor(x := randn(64, 128))
    out = host.output(
        64, 128, dtype=host.ttnn.bfloat8_b, memory=host.sharded((64, 128), "BLOCK", 2, 2)
    )
    host.use_grid(2, 2)
    host.buffers(0)
    host.buffer_in(16, out)
    host.reader(
        "data_movement/sharded/reader_unary_sharded_blocks_interleaved_start_id",
        [0, 4, a],
        lambda x, y: [a, 1, 2, 0, 4, 2, 4 * y + 2 * x, 0],
    )
    host.compute("data_movement/sharded/eltwise_copy", [], [2])
    host.writer("data_movement/sharded/writer_unary_sharded", [16], [2])
    assert torch.equal(host.run(a, out), host.ttnn.to_torch(host.tensor(x, out.dtype)))


def test_sharded_to_interleaved(host):
    a, out = (
        host.tensor(x := randn(64, 128), memory=host.sharded((64, 128), "BLOCK", 2, 2)),
        host.output(64, 128),
    )
    host.use_grid(2, 2)
    host.buffer_in(0, a)
    host.reader("data_movement/sharded/reader_unary_sharded", [0], [2])
    host.writer(
        "data_movement/sharded/writer_unary_sharded_blocks_interleaved_start_id",
        [0, out],
        lambda x, y: [out, 1, 2, 1, 2, 4, 2, 4 * y + 2 * x, 0],
    )
    assert torch.equal(host.run(a, out), x)


def test_a_move_that_waits_for_a_multicast_semaphore(host):
    a, out = host.tensor(x := randn(*SHAPE)), host.output(*SHAPE)
    host.use_grid(3, 2)
    host.buffers(0, pages=1)
    host.program.semaphores = [
        host.ttnn.SemaphoreDescriptor(id=0, core_ranges=host.cores, initial_value=0)
    ]
    others = [
        *host.noc(1, 0),
        *host.noc(2, 0),
        2,
        *host.noc(0, 1),
        *host.noc(2, 1),
        3,
        0,
        0,
        0,
        0,
        0,
        2,
    ]
    host.reader(
        "data_movement/move/move_interleaved_with_overlap",
        [0, a, out],
        lambda x, y: [a, out, 3 * y + x, 1, 0, *host.noc(0, 0), 5, x == y == 0, *others],
    )
    assert torch.equal(host.run(a, out), x)


def test_gather(host):
    x, index = randn(4, 48), torch.randint(48, (4, 24), dtype=torch.int32)
    a, where = host.tensor(x, tiled=False), host.tensor(index, host.ttnn.uint32, tiled=False)
    out = host.output(4, 24, tiled=False)
    host.use_grid(2, 1)
    host.buffers(0, 1, 2, pages=1, page_bytes=96)
    name, sizes = "data_movement/gather/gather_{}_rm_single_row_single_core", [4, 48, 24, 2]
    host.reader(
        name.format("reader"), [0, 1, 2, *sizes, 2, 4, 2, where], lambda x, _: [where, 2, x, 96]
    )
    host.writer(
        name.format("writer"), [0, 2, *sizes, 2, 2, a, out], lambda x, _: [a, out, 2, x, 96, 48]
    )
    assert torch.equal(host.run(a, where, out), x.gather(1, index.long()))


@pytest.mark.parametrize("dimension", [0, 1])
def test_index_fill(host, dimension):
    x, index = torch.randn(12, 16), torch.tensor([1, 4, 10])
    a, where = host.tensor(x, tiled=False), host.tensor(index, tiled=False)
    out = host.output(12, 16, dtype=a.dtype, tiled=False)
    host.split(12)
    host.buffers(0, 1, 2, dtype=a.dtype, page_bytes=64)

    def rows(count, first):
        return first, first + count, 1, x.shape[dimension]

    host.reader(
        "index_fill/reader_index_fill",
        [64, 12, 3, dimension, a, where],
        lambda *part: [a, where, *rows(*part), 0, 1],
    )
    host.writer(
        "index_fill/writer_index_fill",
        [64, 3, 4, dimension, out],
        lambda *part: [out, *rows(*part), bits(2.5), 0, 0, 1, 0, 1, 64],
    )
    assert torch.equal(host.run(a, where, out), x.index_fill(dimension, index, 2.5))
