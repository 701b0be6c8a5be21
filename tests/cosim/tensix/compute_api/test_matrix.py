"""The calls that use the matrix unit, the unpackers and the packer."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.cosim.tensix.compute_api import rig
from tests.cosim.tensix.compute_api.rig import BF16, BFP8, FP32, INT32, UINT16, faces, tiles_of

# Sums and products of these are exact, so results can be compared for equality.
A, B = np.random.default_rng(1).integers(-2, 3, (2, 6, 32, 32)).astype(np.float32)
ONES, HALVES = scalers = np.zeros((2, 32, 32), np.float32)
ONES[::16], HALVES[::16] = 1, 0.5
NEGATIVE = A - 3


def corner(values):
    """A tile that is zero but for its first rows or columns."""
    values = np.atleast_2d(values)
    return np.pad(values, [(0, 32 - side) for side in values.shape])


def reduction(kind, dimension, buffer, scaler):
    call = f"reduce_tile<PoolType::{kind}, ReduceDim::REDUCE_{dimension}>"
    return f"for (int n : {{0, 1}}) {call}({buffer}, 2, n, {scaler}, 0);"


def reuse(name, src):
    call = f"{name}_reuse_dest_tiles<EltwiseBinaryReuseDestType::DEST_TO_SRC{src}>"
    return f"copy_tile(0, 0, 0); {call}(1, 1, 0);"


# Each leaves its tiles at the start of Dst. Buffers 0 and 1 hold A and B.
CASES = {
    "copy_block(0, 1, 0, 2);": [A[1], A[2]],
    "copy_tile(4, 1, 0);": [B[1]],
    "copy_init(0, true, true); copy_tile(0, 1, 0); copy_init(0);": [A[1].T],
    "transpose_block(0, 2, 0, 2);": [A[2].T, A[3].T],
    "copy_block(0, 0, 0, 2); transpose_dest(1);": [A[0], A[1].T],
    "add_init(0, 1); add_tiles(0, 1, 0, 0, 0); add_tiles(0, 1, 1, 2, 0);": [A[1] + B[2]],
    "add_init(0, 1, true); copy_tile(0, 0, 0); add_tiles(0, 1, 1, 2, 0);": [A[0] + A[1] + B[2]],
    "sub_init(0, 1); sub_block(0, 1, 1, 2, 0, 2);": [A[1] - B[2], A[2] - B[3]],
    "mul_tiles(0, 1, 0, 0, 0); mul_tiles(0, 4, 1, 2, 0);": [A[0] * B[0] + A[1] * B[2]],
    reuse("sub", "A"): [A[0] - B[1]],
    reuse("sub", "B"): [B[1] - A[0]],
    reuse("mul", "A"): [A[0] * B[1]],
    "add_tiles_bcast_rows(0, 1, 1, 2, 0);": [A[1] + B[2, :1]],
    "add_tiles_bcast_rows(0, 1, 1, 2, 0, 5);": [A[1] + B[2, 5]],
    "sub_tiles_bcast<BroadcastType::ROW>(0, 1, 1, 2, 0, 19);": [A[1] - B[2, 19]],
    "sub_tiles_bcast_cols(0, 1, 1, 2, 0);": [A[1] - B[2, :, :1]],
    "mul_tiles_bcast_scalar(0, 3, 1, 2, 0);": [A[1] * NEGATIVE[2, 0, 0]],
    "unary_bcast<BroadcastType::COL>(0, 1, 0);": [A[1, :, :1] + 0 * A[0]],
    "matmul_init(0, 1); for (int n : {0, 1}) matmul_tiles(0, 1, n, n + 2, 0);": [
        A[0] @ B[2] + A[1] @ B[3]
    ],
    "matmul_init(0, 1, true); matmul_tiles(0, 1, 1, 2, 0);": [A[1] @ B[2].T],
    "matmul_block_init(0, 1); for (int k : {0, 1}) matmul_block(0, 1, k, 2 * k, 0, 0, 2, 2, 2);": [
        A[2 * row] @ B[column] + A[2 * row + 1] @ B[2 + column]
        for row in range(2)
        for column in range(2)
    ],
    "matmul_block(0, 1, 1, 4, 0, 0, 1, 3, 2);": [A[row] @ B[4] for row in (1, 3, 5)],
    "{ volatile int id = 4, n = 3, one = 1; matmul_block(0, id, 1, 2, 0, 0, n, one, n); }": [
        A[1] @ B[column] for column in (2, 3, 4)
    ],
    "compute_kernel_lib::llk_math_eltwise_binary_init(0, 1, true); copy_tile(0, 0, 0);"
    "add_tiles_bcast_cols(0, 1, 1, 2, 0); add_bcast_cols_init(0, 1);": [A[0] + A[1] + B[2, :, :1]],
    reduction("SUM", "ROW", 0, 0): [corner(A[:2].sum((0, 2))[:, None])],
    reduction("AVG", "COL", 0, 1): [corner(A[:2].sum((0, 1)) / 2)],
    reduction("AVG", "SCALAR", 0, 1): [corner(A[:2].sum() / 4)],
    reduction("MAX", "ROW", 3, 0): [corner(NEGATIVE[:2].max((0, 2))[:, None])],
    reduction("MAX", "COL", 3, 0): [corner(NEGATIVE[:2].max((0, 1)))],
    reduction("MAX", "SCALAR", 3, 0): [corner(NEGATIVE[:2].max())],
    "copy_tile(0, 0, 0); pack_relu_config(ReluConfig::zero());": [np.maximum(A[0], 0)],
}
INPUTS = {0: (BF16, A), 1: (BF16, B), 2: (BF16, scalers), 3: (FP32, NEGATIVE), 4: (BFP8, B)}


def packed(statement, tiles, buffer=16):
    return (
        f"tile_regs_acquire(); {statement} tile_regs_commit();\n"
        f"tile_regs_wait(); pack_block(0, {buffer}, {tiles}); tile_regs_release();\n"
    )


@pytest.mark.parametrize(
    ("config", "device"),
    [
        ({}, {"backend": "tiled", "lockstep": True, "threads": 1}),
        ({"fp32_dst": True, "whole_dst": True}, None),
    ],
)
def test_each_call_computes_what_numpy_does(config, device):
    body = "".join(packed(statement, len(tiles)) for statement, tiles in CASES.items())
    outputs = {16: (FP32, sum(map(len, CASES.values())))}
    results = iter(rig.run(rig.kernel(body), INPUTS, outputs, device, **config)[16])
    for statement, tiles in CASES.items():
        assert_array_equal([next(results) for _ in tiles], tiles, statement)


def rows_of(tiles, columns):
    """Rows of `columns` tiles, as the rig shows a buffer that holds them."""
    return tiles_of(np.reshape(tiles, (-1, columns, 32, 32)).transpose(0, 2, 1, 3))


def test_rows_become_tiles_and_tiles_rows():
    body = """
        tilize_block(1, 3, 16); fast_tilize_block(1, 3, 16, 3, 3);
        untilize_block(0, 3, 17); untilize_block(0, 3, 17);
        acquire_dst(); copy_block(0, 0, 0, 6); pack_untilize_dest<3>(18, 2); release_dst();
        for (int block : {1, 0}) pack_untilize_block<2, 4>(0, 1, 19, block);

        acquire_dst();
        copy_block(0, 0, 0, 2);
        pack_tile<true>(0, 20, 1); pack_tile<true>(1, 20, 0);
        pack_reconfig_l1_acc(1); pack_tile(0, 20); pack_reconfig_l1_acc(0);
        release_dst();
    """
    inputs = {0: (BF16, A), 1: (FP32, rows_of(B, 3))}
    outputs = {16: (BFP8, 6), 17: (BF16, 6), 18: (FP32, 6), 19: (BF16, 4), 20: (BF16, 2)}
    results = rig.run(rig.kernel(body), inputs, outputs)
    assert_array_equal(results[16], B)
    assert_array_equal(results[17], rows_of([A[:3], A[:3]], 3))
    assert_array_equal(results[18], rows_of(A, 3))
    assert_array_equal(results[19], rows_of([A[:2], A[:2]], 4))
    assert_array_equal(results[20], [A[1] + A[0], A[0]])


@pytest.mark.parametrize("fp32_dst", [False, True])
def test_integers_and_exact_buffers_keep_every_bit(fp32_dst):
    words = np.random.default_rng(2).integers(-(2**31), 2**31, (2, 32, 32), np.int32)
    shorts, floats = words.astype(np.uint16), words.view(np.float32)
    moves = """
        copy_tile(@, 1, 0); transpose_tile(@, 1, 1); unary_bcast<BroadcastType::ROW>(@, 1, 2);
        copy_tile(@, 0, 3); transpose_dest<get_dataformat(@) == DataFormat::Int32>(3);
    """
    body = "".join(packed(moves.replace("@", str(n)), 4, 16 + n) for n in range(3))
    body += packed("copy_tile(3, 0, 0);", 1, 19) + "tilize_block(0, 2, 20);"
    inputs = {0: (INT32, words), 1: (UINT16, shorts), 2: (FP32, floats), 3: (FP32, floats)}
    outputs = {16: (INT32, 4), 17: (UINT16, 4), 18: (FP32, 4), 19: (FP32, 1), 20: (INT32, 2)}
    results = rig.run(
        rig.kernel(body), inputs, outputs, fp32_dst=fp32_dst, exact_buffers=frozenset({2})
    )

    def moved(x):
        return [x[1], x[1].T, np.tile(x[1, 0], (32, 1)), x[0].T]

    assert_array_equal(results[16], moved(words))
    assert_array_equal(results[17], moved(shorts))
    assert_array_equal(results[18].view(np.int32), moved(words if fp32_dst else words >> 16 << 16))
    lost = 13 if fp32_dst else 16
    assert_array_equal(results[19].view(np.int32)[0], words[0] >> lost << lost)
    assert_array_equal(results[20], np.hsplit(faces(words).reshape(32, 64), 2))


def test_the_older_dialect_has_its_own_headers_and_names():
    text = """
        #include "compute_kernel_api.h"
        #include "compute_kernel_api/bcast.h"
        #include "compute_kernel_api/eltwise_binary.h"
        #include "compute_kernel_api/eltwise_unary/exp.h"
        #include "compute_kernel_api/matmul.h"
        #include "compute_kernel_api/reduce.h"
        #include "compute_kernel_api/transpose_wh.h"
        #include "api/compute/matmul.h"
        namespace NAMESPACE {
        void MAIN {
            binary_op_init_common(0, 1, 16);
            acquire_dst();
            mm_init(0, 1, 16, true); matmul_tiles(0, 1, 0, 0, 0, true);
            transpose_wh_init_short(0); transpose_wh_tile(0, 1, 1);
            init_bcast<ELWMUL, BroadcastType::COL>(0, 1, 16); mul_bcast_cols_init_short(0, 1);
            mul_tiles_bcast_cols(0, 1, 0, 0, 2);
            reduce_init(0, 2, 16); reduce_tile(0, 2, 0, 0, 3);
            exp_tile_init<true, true>(); exp_tile<true, true>(4, (int)VectorMode::R);
            matmul_pack_tile(0, 16, 5);
            release_dst();
        }
        }
    """
    defines = {"REDUCE_OP": "PoolType::SUM", "REDUCE_DIM": "ReduceDim::REDUCE_COL"}
    results = rig.run(text, INPUTS, {16: (BF16, 5)}, defines=defines)[16]
    expected = [A[0] @ B[0].T, A[1].T, A[0] * B[0, :, :1], corner(A[0].sum(0))]
    assert_array_equal(results, [*expected, corner(np.ones((16, 32)))])
