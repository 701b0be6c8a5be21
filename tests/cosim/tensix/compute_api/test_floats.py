"""The vector unit's functions of floats, against their formulas."""

import numpy as np
import pytest

from tests.cosim.tensix.compute_api import rig
from tests.cosim.tensix.compute_api.accuracy import CASES, errors, operands, results

NARROW_ULPS = 0.53
ODD = ("sin", "tan", "asin", "atan", "sinh", "tanh", "asinh", "atanh", "erf", "expm1", "log1p")
KEEP_ZERO = (*ODD, "sqrt", "cbrt", "floor", "ceil", "trunc", "gelu", "silu")


def check(inputs, wide):
    wrong = {}
    for case, result in zip(CASES, results(CASES, inputs, wide), strict=True):
        error = errors(case, inputs, result, wide)
        if error.max() > (case.ulps if wide else NARROW_ULPS):
            at = np.unravel_index(error.argmax(), error.shape)
            wrong[case.call] = f"{inputs[:, *at]} gives {result[at]}, {error[at]:.2f} ulps out"
        if case.call.removesuffix("_tile(0)") in KEEP_ZERO:
            zeros = inputs[0] == 0
            assert (np.signbit(result[zeros]) == np.signbit(inputs[0][zeros])).all(), case.call
    assert not wrong


def test_results_in_a_wide_dst_are_within_a_few_ulps():
    check(operands(0), wide=True)


def test_results_in_a_narrow_dst_are_almost_correctly_rounded():
    check(rig.rounded(operands(0)), wide=False)


@pytest.mark.slow
def test_many_more_floats():
    for seed in range(1, 50):
        check(operands(seed), wide=True)


@pytest.mark.slow
def test_every_bf16_value():
    everything = (np.arange(1 << 16, dtype=np.uint32) << 16).view(np.float32)
    for seed, part in enumerate(everything.reshape(-1, 4, 32, 32)):
        inputs = rig.rounded(operands(seed))
        inputs[0] = part
        check(inputs, wide=False)
