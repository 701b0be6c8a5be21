"""Choosing a law from made-up cycle counts, whose true value on a wafer is known."""

import math

import numpy as np
import pytest

from waferlab.tools.extrapolate import sizes
from waferlab.tools.extrapolate.laws import predict

WAFER = (757, 996)


def predicted(truth, plan=None, target=WAFER):
    plan = plan or sizes.automatic(target, sizes.default_budget(target))
    return predict(*({size: truth(*size) for size in each} for each in plan), target)


@pytest.mark.parametrize(
    ("truth", "law"),
    [
        (lambda w, h: 644, "644"),
        (lambda w, h: 7 + 8 * (w + h), "7 + 8 (W + H)"),
        (lambda w, h: 90 + 7 * w, "90 + 7 W"),
        (lambda w, h: 20 + 7 * w + max(h, 18), "20 + 7 W + max(H, 18)"),
        (lambda w, h: 5 + 94 * w * h - 32 * (w + h), "5 - 32 (W + H) + 94 W H"),
        (lambda w, h: 40 + h + 30 * math.log2(w), "40 + H + 30 log2 W"),
    ],
)
@pytest.mark.parametrize("target", [WAFER, (96, 80)], ids=str)
def test_an_exact_law_is_found(truth, law, target):
    found = predicted(truth, target=target)
    assert str(found.law) == law
    assert (found.low, found.value, found.high) == pytest.approx([truth(*target)] * 3)


def test_a_law_of_the_longer_side_leaves_room_for_a_path_along_both():
    def truth(w, h):
        return 12 + 3 * max(w, h, w + h - 90)

    found = predicted(truth)
    assert str(found.law) == "12 + 3 max(W, H)"
    assert (found.low, found.value) == pytest.approx([12 + 3 * 996] * 2)
    assert truth(*WAFER) < found.high == pytest.approx(12 + 3 * (757 + 996 - 64))


@pytest.mark.parametrize("seed", range(5))
def test_noise_adds_no_term_that_explodes(seed):
    random = np.random.default_rng(seed)
    found = predicted(lambda w, h: 2000 + 7 * w + h + random.integers(-4, 5))
    assert found.low <= 2000 + 7 * 757 + 996 <= found.high
    assert found.high - found.low < 0.03 * found.value


def test_a_change_beyond_the_fitted_sizes_fails_the_test():
    found = predicted(lambda w, h: 1000 + max(0, 10 * (w - 300)))
    assert (found.worst, round(found.error, 2)) == ((512, 8), 0.68)


def test_squares_alone_cannot_tell_width_from_height():
    plan = sizes.given([(n, n) for n in (2, 3, 4, 6, 8, 12)], WAFER)
    assert plan.test == [(8, 8), (12, 12)]
    square, oblong = (
        predicted(lambda w, h: 50 + 6 * w, plan, each) for each in ((900, 900), WAFER)
    )
    assert (square.low, square.high) == pytest.approx((5450, 5450))
    assert (oblong.low, oblong.high) == pytest.approx((50 + 6 * 757, 50 + 6 * 996))


@pytest.mark.parametrize("target", [(2048, 1), (17, 17), (64, 64)], ids=str)
def test_a_small_target_is_simply_run(target):
    assert sizes.automatic(target, sizes.default_budget(target)) == ([], [target])


@pytest.mark.parametrize(
    ("target", "budget"),
    [(WAFER, None), ((2048, 1), 256), ((3, 2048), None), ((17, 17), 256), ((64, 65), None)],
    ids=str,
)
def test_the_sizes_keep_within_the_budget_and_the_target(target, budget):
    plan = sizes.automatic(target, budget := budget or sizes.default_budget(target))
    assert len(plan.fit) >= 3
    assert plan.test
    for size in plan.fit + plan.test:
        assert 0 < math.prod(size) <= budget <= 4096
        assert np.less_equal(size, target).all()
