import numpy as np
import pytest

from waferlab.cosim.tensix.backend import Memory
from waferlab.firmware.errors import InputError
from waferlab.firmware.tensix.arch import SMALL

VALUES = np.random.default_rng(6).integers(-100, 100, (2, 48, 96)).astype(np.float32)


@pytest.mark.parametrize("layout", ["TILE", "ROW_MAJOR"])
@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "int32"])
@pytest.mark.parametrize("memory", ["DRAM", "L1"])
def test_a_tensor_goes_to_the_device_and_back(ttnn, device, layout, dtype, memory):
    host = ttnn.from_torch(VALUES, getattr(ttnn, dtype), layout=ttnn.Layout[layout])
    there = ttnn.to_device(host, device, getattr(ttnn, f"{memory}_MEMORY_CONFIG"))
    assert there.shape == [2, 48, 96]
    assert there.padded_shape == (2, 64 if layout == "TILE" else 48, 96)
    assert (ttnn.from_device(there).to_numpy() == VALUES).all()


@pytest.mark.parametrize(
    ("strategy", "orientation", "worker", "part"),
    [
        ("HEIGHT", "ROW_MAJOR", (0, 1), np.s_[48:64]),
        ("HEIGHT", "COL_MAJOR", (0, 1), np.s_[16:32]),
        ("WIDTH", "COL_MAJOR", (2, 0), np.s_[:, 64:80]),
        ("BLOCK", "ROW_MAJOR", (2, 1), np.s_[48:, 64:]),
        ("BLOCK", "COL_MAJOR", (1, 0), np.s_[32:64, :48]),
    ],
)
def test_each_core_holds_its_shard(ttnn, device, strategy, orientation, worker, part):
    grid, orientation = ttnn.CoreGrid(x=3, y=2), ttnn.ShardOrientation[orientation]
    config = ttnn.create_sharded_memory_config(
        VALUES.shape, grid, ttnn.ShardStrategy[strategy], orientation
    )
    tensor = ttnn.from_torch(VALUES).to(device, config)
    wanted = VALUES.reshape(96, 96)[part].tobytes()
    assert device.chip.peek(Memory("l1", worker), tensor.buffer_address(), len(wanted)) == wanted
    assert (tensor.cpu().to_numpy() == VALUES).all()


def test_tensors_are_filled(ttnn, device):
    full = ttnn.full((3, 5), 2.5, layout=ttnn.TILE_LAYOUT, device=device)
    assert full.to_list() == [[2.5] * 5] * 3
    assert ttnn.ones_like(full, dtype=ttnn.uint16).to_numpy().sum() == 15
    ttnn.copy_host_to_device_tensor(ttnn.zeros((3, 5), layout=ttnn.TILE_LAYOUT), full)
    assert not full.to_numpy().any()
    assert ttnn.Tensor([1.5, -2.5], [1, 2], ttnn.int32, ttnn.ROW_MAJOR_LAYOUT).to_list() == [
        [1, -2]
    ]
    first, second = (ttnn.rand((64, 64), device).to_numpy() for _ in range(2))
    assert 0 <= first.min() < 0.01 < 0.99 < first.max() < 1
    assert (first != second).any()
    ttnn.close_device(device)
    assert (ttnn.rand((64, 64), ttnn.open_device()).to_numpy() == first).all()


def test_memory_comes_back_when_a_tensor_is_deallocated_or_forgotten(ttnn, device):
    def half_of_l1():
        shape = 9, SMALL.l1_bytes // 4
        return ttnn.empty(shape, device=device, memory_config=ttnn.L1_MEMORY_CONFIG)

    first = half_of_l1()
    with pytest.raises(InputError, match=r"out of L1: .* 32,768 more than"):
        half_of_l1()
    ttnn.deallocate(first)
    addresses = [half_of_l1().buffer_address() for _ in range(2)]
    assert addresses == [SMALL.l1_bytes // 2] * 2
    assert not first.is_allocated()
    with pytest.raises(InputError, match="has been deallocated"):
        first.to_numpy()


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("ttnn.matmul(a, a)", "ttnn.matmul is not in waferlab's ttnn: it has no library"),
        ("ttnn.form_torch", "did you mean from_torch"),
        ("a + a", "no library"),
        ("a.reshape(4)", "Tensor.reshape is not"),
        ("ttnn.to_layout(a, ttnn.TILE_LAYOUT)", "cannot run ttnn.to_layout on the device"),
        ("a.cpu().buffer_address()", "is on the host"),
        ("ttnn.zeros((2, 2), ttnn.bfloat4_b)", "no bfloat4_b"),
        ("ttnn.zeros((2, 2), ttnn.bfloat8_b, ttnn.ROW_MAJOR_LAYOUT)", "must be tiled"),
        ("ttnn.rand((1 << 20, 1 << 20), device)", "out of DRAM"),
        ("ttnn.Tile((16, 32))", "only tiles of 32 x 32"),
        ("a.cpu().to(device, ttnn.L1_WIDTH_SHARDED_MEMORY_CONFIG)", "needs a shard_spec"),
        ("ttnn.from_torch([1, 2])", "not from a list"),
        ("ttnn.open_device(device_id=1)", "only the device 0"),
        ("ttnn.close_device(device), a.to_numpy()", "has been closed"),
    ],
)
def test_what_cannot_be_done_is_named(ttnn, device, code, message):
    names = {"ttnn": ttnn, "device": device, "a": ttnn.ones((2, 2), device=device)}
    with pytest.raises(InputError, match=message):
        eval(code, names)
    assert not hasattr(ttnn, "matmul")


def test_a_comparison_of_tensors_is_refused_and_not_just_false(ttnn, device):
    a, b = (ttnn.as_tensor(np.ones((2, 2)), ttnn.bfloat16, device=device) for _ in range(2))
    with pytest.raises(InputError, match="no library of operations"):
        _ = a == b
    assert len({a, b}) == 2
