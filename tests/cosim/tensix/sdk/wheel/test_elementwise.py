import pytest
import torch

from tests.cosim.tensix.sdk.wheel.hosting import bits, close, randn

SHAPE, TILES = (64, 96), 6
READER = "eltwise/unary/reader_unary_interleaved_start_id"
WRITER = "eltwise/unary/writer_unary_interleaved_start_id"
BINARY_READER = "eltwise/binary/reader_binary_interleaved_start_id"
FUNCTIONS = {
    "exp": ("SFPU_OP_EXP_INCLUDE", torch.exp),
    "gelu": ("SFPU_OP_GELU_INCLUDE", torch.nn.functional.gelu),
    "relu": ("SFPU_OP_RELU_FAMILY_INCLUDE", torch.relu),
}


def chain(name):
    exact = "<false>" if name == "gelu" else ""
    calls = f"{name}_tile_init{exact}(); {name}_tile{exact}(0);"
    return {FUNCTIONS[name][0]: "1", "SFPU_OP_CHAIN_0": calls}


def binary(name, kind, post=""):
    return {
        "BINARY_OP": f"{name}_tiles",
        "BINARY_OP_TYPE": f"EltwiseBinaryType::{kind}",
        "PROCESS_LHS_ACTIVATIONS(i)": "",
        "PROCESS_RHS_ACTIVATIONS(i)": "",
        "PROCESS_POST_ACTIVATIONS(i)": post,
    }


@pytest.mark.parametrize("name", FUNCTIONS)
def test_unary(host, name):
    a, out = host.tensor(x := randn(*SHAPE)), host.output(*SHAPE)
    host.split(TILES)
    host.buffers(0, 2)
    host.reader(READER, [a], lambda *part: [a, *part])
    host.compute("eltwise/unary/eltwise_sfpu", [], lambda count, _: [count], defines=chain(name))
    host.writer(WRITER, [2, out], lambda *part: [out, *part])
    close(host.run(a, out), FUNCTIONS[name][1](x.float()))


def test_unary_on_shards_of_bfp8(host):
    memory, bfp8 = host.sharded(SHAPE, "BLOCK", 3, 1), host.ttnn.bfloat8_b
    a = host.tensor(randn(*SHAPE), bfp8, memory=memory)
    out = host.output(*SHAPE, dtype=bfp8, memory=memory)
    host.use_grid(3, 1)
    host.buffer_in(0, a)
    host.buffer_in(2, out)
    host.reader("eltwise/unary/reader_unary_sharded", [0], [2])
    host.compute("eltwise/unary/eltwise_sfpu", [], [2], defines=chain("relu"))
    host.writer("data_movement/sharded/writer_unary_sharded", [2], [2])
    assert torch.equal(host.run(a, out), host.ttnn.to_torch(a).relu())


def test_the_example_between_other_workers(host):
    memory = host.sharded((128, 32), "HEIGHT", 2, 1)
    a, out = host.tensor(x := randn(128, 32), memory=memory), host.output(128, 32, memory=memory)
    host.use_grid(2, 1)
    host.buffers(0, 2)
    host.reader("examples/example/reader_unary", [], lambda x, _: [a, *host.noc(1 - x, 0), 2])
    host.compute("examples/example/eltwise_sfpu", [2, 1], defines=chain("exp"))
    host.writer("examples/example/writer_unary", [], lambda x, _: [out, *host.noc(x, 0), 2])
    close(host.run(a, out), x.roll(64, 0).float().exp())


def test_the_example_with_two_inputs_and_two_outputs(host):
    memory = host.sharded(SHAPE, "HEIGHT")
    a, b = (
        host.tensor(x := randn(*SHAPE), memory=memory),
        host.tensor(y := randn(*SHAPE), memory=memory),
    )
    first, second = host.output(*SHAPE), host.output(*SHAPE, memory=host.ttnn.L1_MEMORY_CONFIG)
    host.buffers(0, 1, 2)
    source = [*host.noc(0, 0), TILES]
    host.reader("examples/example/reader_binary_diff_lengths", [], [a, *source, b, *source])
    host.compute(
        "eltwise/binary_ng/eltwise_binary_no_bcast", [1], [TILES], defines=binary("sub", "ELWSUB")
    )
    host.writer(
        "examples/example_multiple_return/writer_multiple",
        [2, first, second],
        [first, second, TILES, 0],
    )
    close(host.run(a, b, first, second), x.float() - y)
    close(host.ttnn.to_torch(first), x.float() - y)


@pytest.mark.parametrize(("name", "kind"), [("add", "ELWADD"), ("mul", "ELWMUL")])
def test_binary(host, name, kind):
    a, b, out = (
        host.tensor(x := randn(*SHAPE)),
        host.tensor(y := randn(*SHAPE)),
        host.output(*SHAPE),
    )
    host.split(TILES)
    host.buffers(0, 1, 2)
    host.reader(BINARY_READER, [0, a, b], lambda *part: [a, b, *part, 0, 0, 0])
    host.compute(
        "eltwise/binary_ng/eltwise_binary_no_bcast",
        [1],
        lambda count, _: [count],
        defines=binary(name, kind),
    )
    host.writer(WRITER, [2, out], lambda *part: [out, *part])
    close(host.run(a, b, out), getattr(torch, name)(x.float(), y.float()), 2**-6)


def test_binary_with_a_row_broadcast(host):
    a, b, out = host.tensor(x := randn(32, 96)), host.tensor(y := randn(1, 96)), host.output(32, 96)
    host.buffers(0, 1, 2, 6)
    host.reader(BINARY_READER, [0, a, b], [a, b, 3, 0, 0, 0, 0])
    defines = binary("add", "ELWADD") | {"SRC_BCAST": "0", "SRC_BCAST_B": "1"}
    host.compute("eltwise/binary_ng/eltwise_binary_row_bcast", [1], [3], defines=defines)
    host.writer(WRITER, [2, out], [out, 3, 0])
    close(host.run(a, b, out), x.float() + y)


def test_a_scalar_broadcast(host):
    a, b, out = host.tensor(x := randn(*SHAPE)), host.tensor(y := randn(1, 1)), host.output(*SHAPE)
    host.buffers(0, 1, 16)
    arguments = [a, 0, 0, TILES, b, 0, 0, 0, TILES, 1, 2, 3, 1]
    host.reader("data_movement/bcast/reader_bcast_hw_interleaved", [a, b], arguments)
    host.compute("data_movement/bcast/bcast_hw", [], [1, 2, 3], defines=SCALAR)
    host.writer(WRITER, [16, out], [out, TILES, 0])
    close(host.run(a, b, out), x.float() + y)


SCALAR = {"CHAIN_BCAST_OP": "ckl::BinaryFpuOp::Add", "CHAIN_BCAST_DIM": "ckl::BroadcastDim::Scalar"}


def run_ternary(host, name, inputs, scalar=0.0, defines=()):
    tensors, out = [*map(host.tensor, inputs)], host.output(*SHAPE)
    host.split(TILES)
    host.buffers(0, 1, 2, 3)
    host.reader(
        "eltwise/ternary/ternary_reader_nobcast_ttt",
        [0, 1, 2, *tensors],
        lambda *part: [*tensors, *part],
    )
    host.compute(
        f"eltwise/ternary/{name}",
        [1],
        lambda count, _: [count, 0, 0, bits(scalar)],
        defines=defines,
    )
    host.writer(
        "eltwise/ternary/ternary_writer_nobcast",
        [3, out, 0],
        lambda *part: [out, *part, 0, 1, 1, 1, 2, 3, 1],
    )
    return host.run(*tensors, out)


def vector_function(name, parameters):
    return {
        "TERNARY_SFPU_OP_INIT": f"{name}_tile_init",
        "TERNARY_SFPU_OP_FUNC": f"{name}_tile{parameters}",
    }


def test_where(host):
    x, y, z = randn(*SHAPE).relu(), randn(*SHAPE), randn(*SHAPE)
    defines = vector_function("where", "<DataFormat::Float16_b>")
    result = run_ternary(host, "ternary_sfpu_no_bcast_ttt", [x, y, z], defines=defines)
    assert torch.equal(result, torch.where(x != 0, y, z))


@pytest.mark.parametrize("unit", ["sfpu", "fpu"])
def test_addcmul(host, unit):
    inputs = [randn(*SHAPE) for _ in range(3)]
    defines = vector_function("addcmul", "<DataFormat::Float16_b>")
    result = run_ternary(host, f"ternary_addc_ops_{unit}", inputs, 0.5, defines)
    close(result, torch.addcmul(*(each.float() for each in inputs), value=0.5), 2**-6)


def test_the_gradient_of_tanh(host):
    g, a, out = (
        host.tensor(y := randn(*SHAPE)),
        host.tensor(x := randn(*SHAPE)),
        host.output(*SHAPE),
    )
    host.buffers(0, 1, 2)
    host.reader(BINARY_READER, [0, g, a], [g, a, TILES, 0, 0, 0, 0])
    host.compute("eltwise/unary_backward/eltwise_bw_tanh", [], [TILES])
    host.writer(WRITER, [2, out], [out, TILES, 0])
    close(host.run(g, a, out), y * (1 - x.float().tanh() ** 2))


def test_typecast(host):
    a = host.tensor(x := torch.randn(SHAPE) * 1000)
    out = host.output(*SHAPE, dtype=host.ttnn.int32)
    host.buffers(0, dtype=a.dtype)
    host.buffers(2, dtype=out.dtype)
    types = "<(uint32_t)DataFormat::Float32, (uint32_t)DataFormat::Int32>"
    defines = {
        "TYPECAST_LLK_INIT": f"typecast_tile_init{types}",
        "TYPECAST_LLK": f"typecast_tile{types}",
    }
    host.reader(READER, [a], [a, TILES, 0])
    host.compute(
        "experimental/quasar/typecast/eltwise_typecast",
        [TILES, 1, 0, 2],
        exact=True,
        defines=defines,
    )
    host.writer(WRITER, [2, out], [out, TILES, 0])
    assert torch.equal(host.run(a, out), x.int())
