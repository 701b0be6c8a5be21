import torch

from tests.cosim.tensix.sdk.wheel.hosting import close, randn

NAMES = {"cb_in0": 0, "cb_in1": 1, "cb_out": 16, "cb_intermed0": 24}


def test_tile_by_tile_in_batches_with_padding_to_clear(host):
    x, y = randn(2, 64, 40), randn(2, 40, 64)
    a = host.ttnn.from_torch(x, layout=host.ttnn.TILE_LAYOUT, device=host.device, pad_value=9.0)
    b = host.ttnn.from_torch(y, layout=host.ttnn.TILE_LAYOUT, device=host.device, pad_value=9.0)
    out = host.output(2, 64, 64)
    host.split(8)
    host.buffers(0, 1, 16)
    host.reader(
        "matmul/reader_bmm_8bank_output_tiles_partitioned",
        [40 % 32, 0, a, b],
        lambda count, first: [a, b, 2, 2, 2, 4, 4, 2, 0, first, count, 4],
        named=NAMES,
    )
    host.compute("matmul/bmm", [1, 1, 2, 2], named=NAMES, fp32=True)
    host.writer(
        "eltwise/unary/writer_unary_interleaved_start_id", [16, out], lambda *part: [out, *part]
    )
    close(host.run(a, b, out), x.float() @ y.float())


def test_in_blocks_whose_partial_sums_share_the_output_buffer(host):
    a, b, out = (
        host.tensor(x := randn(128, 128)),
        host.tensor(y := randn(128, 128)),
        host.output(128, 128),
    )
    host.use_grid(2, 2)
    host.buffers(0, 1, pages=8)
    host.buffers(16, 24, pages=4, shared=True)

    def reading(x, y):
        return [a, 8 * y, 1, 4, 2, 2, 2, 4, b, 2 * x, 1, 4, 8, 2, 2, 4, 2, 16, 16, 1, 0]

    def writing(x, y):
        return [out, 8 * y + 2 * x, 1, 4, 2, 4, 2, 1, 2, 1, 2, 16, 1]

    host.reader("matmul/reader_bmm_tile_layout", [a, b], reading, named=NAMES)
    host.compute("matmul/bmm_large_block_zm", [2, 2, 4, 2, 1, 4, 2, 2, 1, 2, 2, 1], named=NAMES)
    host.writer("matmul/writer_bmm_tile_layout", [out], writing, named=NAMES)
    close(host.run(a, b, out), x.float() @ y.float(), 2**-4)  # each phase is rounded to BF16


def test_by_matmul_block_from_shards(host):
    x, y = randn(64, 64), randn(64, 128)
    a = host.tensor(torch.cat([x, x]), memory=host.sharded((128, 64), "HEIGHT", 2))
    b, out = (host.tensor(each, memory=host.sharded((64, 128), "WIDTH", 2)) for each in (y, y * 0))
    host.use_grid(2, 1)
    for number, tensor in (3, a), (1, b), (2, out):
        host.buffer_in(number, tensor)
    host.reader("data_movement/sharded/reader_unary_sharded", [3], [4])
    host.compute("experimental/matmul_decode/compute_full_width_sharded", [2, 2, 2, 2], fp32=True)
    close(host.run(a, b, out), x.float() @ y.float())
