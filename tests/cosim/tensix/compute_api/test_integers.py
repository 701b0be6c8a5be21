"""The vector unit's functions of integers, and its conversions. All are exact."""

import numpy as np
from numpy.testing import assert_array_equal

from tests.cosim.tensix.compute_api import rig
from tests.cosim.tensix.compute_api.accuracy import COMPARISONS
from tests.cosim.tensix.compute_api.rig import FP32, INT32, UINT16, UINT32

_rng = np.random.default_rng(3)
_EDGES = [0, 1, -1, 2, 3, -7, 31, 32, 65535, 65536, 2**24 + 1, 2**31 - 1, 1 - 2**31, -(2**31)]
WORDS = _rng.integers(-(2**31), 2**31, (2, 2048)) >> _rng.integers(0, 32, (2, 2048))
WORDS[:, : len(_EDGES) ** 2] = np.reshape(np.meshgrid(_EDGES, _EDGES), (2, -1))
A, B = WORDS = WORDS.reshape(2, 2, 32, 32)
UA, UB = WORDS % 2**32
SA, SB = WORDS % 2**16
DIVISORS = np.where(B, B, 5)
X = np.where(A % 5, A * 2.0 ** (B % 7 - 3), (A % 2**17 - 9) / 2).astype(np.float32)
X[1, 0, :2] = np.inf, -np.inf

INPUTS = {
    0: (INT32, A),
    1: (INT32, B),
    2: (INT32, DIVISORS),
    3: (UINT32, UA),
    4: (UINT16, SA),
    5: (UINT16, SB),
    6: (FP32, X),
}
SIGNED, DIVIDING, SHORT, FLOAT = (0, 1), (0, 2), (4, 5), (6,)


def cast(source, target):
    return f"typecast_tile<uint32_t(DataFormat::{source}), uint32_t(DataFormat::{target})>(0)"


def shifted_out(amounts, values):
    return np.where((amounts >= 0) & (amounts < 32), values, 0)


def check(cases, format, **config):
    """A case is a call, the buffers that it finds in Dst, and its result."""
    body = ""
    for call, buffers, _ in cases:
        copies = "".join(f"copy_tile({buffer}, tile, {n}); " for n, buffer in enumerate(buffers))
        body += f"for (int tile : {{0, 1}}) {{ acquire_dst(); {copies}{call}; "
        body += "pack_tile(0, 16); release_dst(); }\n"
    outputs = {16: (format, 2 * len(cases))}
    results = rig.run(rig.kernel(body), INPUTS, outputs, exact_buffers=frozenset({6}), **config)[16]
    for (call, _, expected), result in zip(cases, results.reshape(-1, 2, 32, 32), strict=True):
        assert_array_equal(result, np.asarray(expected).astype(result.dtype), call)


def test_32_bit_integers_need_no_fp32_dst():
    truncated = np.sign(A * DIVISORS) * (abs(A) // abs(DIVISORS))
    signed = {
        "add_int_tile<DataFormat::Int32>(0, 1, 0)": A + B,
        "sub_int_tile<DataFormat::Int32>(0, 1, 0)": A - B,
        "rsub_int_tile<DataFormat::Int32>(0, 1, 0)": B - A,
        "mul_int_tile<DataFormat::Int32>(0, 1, 0)": A * B,
        "add_unary_tile_int32(0, -5); sub_unary_tile_int32(0, 2)": A - 7,
        "rsub_unary_int32_tile(0, 9)": 9 - A,
        "negative_tile_int32(0)": -A,
        "abs_tile_int32(0)": abs(A),
        "signbit_tile_int32(0)": A < 0,
        "relu_tile_int32(0)": np.maximum(A, 0),
        "relu_max_tile_int32(0, 99)": np.clip(A, 0, 99),
        "clamp_tile_int32(0, -9, 99)": np.clip(A, -9, 99),
        "unary_max_uint32_tile(0, 99)": np.maximum(UA, 99),
        "unary_min_int32_tile(0, 99)": np.minimum(A, 99),
        "binary_max_int32_tile(0, 1, 0)": np.maximum(A, B),
        "binary_min_uint32_tile(0, 1, 0)": np.minimum(UA, UB),
        "bitwise_and_binary_tile(0, 1, 0); bitwise_xor_tile(0, 255)": A & B ^ 255,
        "bitwise_or_binary_tile(0, 1, 0); bitwise_and_tile(0, ~15)": (A | B) & ~15,
        "bitwise_xor_binary_tile(0, 1, 0); bitwise_or_tile(0, 6)": A ^ B | 6,
        "bitwise_not_tile(0)": ~A,
        "left_shift_tile(0, 3)": A << 3,
        "right_shift_tile(0, 40)": A >> 31,
        "binary_left_shift_tile(0, 1, 0)": shifted_out(B, A << B % 32),
        "binary_right_shift_tile(0, 1, 0)": A >> np.minimum(UB, 31),
        "binary_logical_right_shift_tile(0, 1, 0)": shifted_out(B, UA >> B % 32),
        "logical_not_tile<DataFormat::Int32>(0)": A == 0,
        "lt_int_tile<DataFormat::UInt32>(0, 1, 0)": UA < UB,
        "fill_tile_int(2, -4); where_tile<DataFormat::Int32>(0, 1, 2, 0)": np.where(A, B, -4),
        "mask_tile(0, 1, DataFormat::Int32)": np.where(B, A, 0),
        "copy_dest_values<DataFormat::Int32>(1, 0)": B,
    }
    for name, test in COMPARISONS.items():
        signed[f"{name}_int_tile<DataFormat::Int32>(0, 1, 0)"] = test(A, B)
        signed[f"unary_{name}_tile_int32(0, -7)"] = test(A, -7)
        signed[f"{name}z_tile_int32(0)"] = test(A, 0)
    dividing = {
        "div_int32_floor_tile(0, 1, 0)": A // DIVISORS,
        "div_int32_trunc_tile(0, 1, 0)": truncated,
        "remainder_int32_tile(0, 1, 0)": A % DIVISORS,
        "fmod_int32_tile(0, 1, 0)": np.fmod(A, DIVISORS),
        "remainder_uint32_tile(0, 1, 0)": UA % (DIVISORS % 2**32),
        "remainder_tile_uint32(0, 1000)": UA % 1000,
    }
    cases = [(call, SIGNED, result) for call, result in signed.items()]
    check(cases + [(call, DIVIDING, result) for call, result in dividing.items()], INT32)


def test_16_bit_integers():
    exact = X.astype(float)
    cases = [
        ("add_int_tile<DataFormat::UInt16>(0, 1, 0)", SHORT, SA + SB),
        ("mul_int_tile<DataFormat::UInt16>(0, 1, 0)", SHORT, SA * SB),
        ("gt_int_tile<DataFormat::UInt16>(0, 1, 0)", SHORT, SA > SB),
        ("right_shift_tile<DataFormat::UInt16>(0, 3)", SHORT, SA >> 3),
        ("fill_tile_int<DataFormat::UInt16>(0, 0x7FC1)", (), SA * 0 + 0x7FC1),
        (cast("Int32", "UInt16"), SIGNED, np.clip(A, 0, 65535)),
        (cast("UInt32", "UInt16"), (3,), np.minimum(UA, 65535)),
        (cast("Float32", "UInt16"), FLOAT, np.clip(np.floor(exact + 0.5), 0, 65535)),
    ]
    check(cases, UINT16, fp32_dst=True)


def test_conversions_to_32_bits():
    def pattern(floats):
        return np.asarray(floats).astype(np.float32).view(np.int32)

    exact = np.trunc(X.astype(float))
    cases = [
        (cast("Float32", "Int32"), FLOAT, np.clip(exact, -(2**31), 2**31 - 1).astype(np.int64)),
        (cast("Float32", "UInt32"), FLOAT, np.clip(exact, 0, 2**32 - 1).astype(np.int64)),
        (cast("UInt16", "UInt32"), SHORT, SA),
        (cast("Int32", "Float32"), SIGNED, pattern(A)),
        (cast("UInt32", "Float32"), (3,), pattern(UA)),
        (cast("UInt16", "Float32"), SHORT, pattern(SA)),
        (cast("Float32", "Float16_b"), FLOAT, pattern(rig.rounded(X))),
        ("div_int32_tile(0, 1, 0)", DIVIDING, pattern(np.float32(A) / np.float32(DIVISORS))),
    ]
    check(cases, INT32, fp32_dst=True)
