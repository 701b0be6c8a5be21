import pytest
import torch

from tests.cosim.tensix.sdk.wheel.hosting import close, randn

WRITER = "eltwise/unary/writer_unary_interleaved_start_id"


def test_argmax_over_a_batch(host):
    a, out = host.tensor(x := randn(5, 32, 128)), host.output(32, 128, dtype=host.ttnn.uint32)
    host.split(4)
    host.buffers(0)
    host.buffers(16, dtype=out.dtype)
    host.reader("reduction/argmax/reader_argmax_nc", [a], lambda *part: [a, *part, 5, 20, 4, 1])
    host.compute("reduction/argmax/argmax_nc_compute", [1, 5], fp32=True)
    host.writer("reduction/argmax/writer_argmax_nc", [out], lambda *part: [out, *part])
    assert torch.equal(host.run(a, out).long(), x.argmax(0))


def test_a_sum_of_blocks(host):
    a = host.tensor(x := randn(4, 32, 64), memory=host.sharded((4, 32, 64), "HEIGHT"))
    out = host.output(32, 64)
    host.buffer_in(0, a)
    host.buffers(16)
    host.reader("eltwise/unary/reader_unary_sharded", [0], [8])
    host.compute("experimental/transformer/all_reduce_create_qkv_heads/reduction", [0, 16], [4, 2])
    host.writer(WRITER, [16, out], [out, 2, 0])
    close(host.run(a, out), x.float().sum(0), 2**-6)


@pytest.mark.parametrize(("kind", "function"), [("SUM", torch.sum), ("MAX", torch.amax)])
def test_columns_reduce_with_a_scaler_that_the_reader_makes(host, kind, function):
    a, out = host.tensor(x := randn(96, 64)), host.output(1, 64)
    host.buffers(0, 2, 3)
    host.reader(
        "data_movement/transpose/reader_unary_transpose_wh_interleaved",
        [a, 0x3F80_3F80],
        [a, 1, 3, 2, 6],
        defines={"REDUCE_SCALER": "1"},
    )
    defines = {
        "REDUCE_OP": f"ckernel::PoolType::{kind}",
        "REDUCE_DIM": "ckernel::ReduceDim::REDUCE_COL",
    }
    host.compute(
        "experimental/quasar/reduction/generic/reduce", [3, 1, 2], defines=defines, fp32=True
    )
    host.writer(WRITER, [3, out], [out, 2, 0])
    close(host.run(a, out), function(x.float(), 0, keepdim=True))
