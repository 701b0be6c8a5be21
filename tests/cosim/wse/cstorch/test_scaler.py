import math

import pytest
import torch

from waferlab.cosim.wse.cstorch.optim import SGD
from waferlab.cosim.wse.cstorch.scaler import GradScaler, optimizer_step
from waferlab.firmware.errors import InputError


def descend(scaler, slopes, **clipping):
    """The weight and the scale after each step."""
    weight = torch.nn.Parameter(torch.zeros(()))
    optimizer, found = SGD([weight], lr=1), []
    for slope in slopes:
        optimizer_step(weight * slope, optimizer, scaler, **clipping)
        found.append((weight.item(), scaler.get_scale().item()))
    return found


def test_a_fixed_scale_is_taken_out_before_clipping():
    assert descend(GradScaler(64), [1, 5], max_gradient_value=2) == [(-1, 64), (-3, 64)]
    assert descend(GradScaler(64), [5], max_gradient_norm=2) == [(pytest.approx(-2), 64)]


def test_a_dynamic_scale_skips_an_overflow_and_keeps_within_its_limits():
    scaler = GradScaler("dynamic", 8, steps_per_increase=1, min_loss_scale=4, max_loss_scale=8)
    found = descend(scaler, [1, math.inf, math.nan, 1, 1, 1, 1], max_gradient_value=2)
    assert found == [(-1, 8), (-1, 4), (-1, 4), (-2, 4), (-3, 8), (-4, 8), (-5, 8)]
    assert scaler.get_num_skipped_steps() == 2


def test_a_resumed_scaler_remembers_its_good_steps():
    first, second = (GradScaler("dynamic", 8, steps_per_increase=2) for _ in range(2))
    descend(first, [math.inf, 1, 1])
    second.load_state_dict(first.state_dict())
    assert descend(second, [1]) == [(-1, 8)]
    assert second.get_num_skipped_steps() == 1


@pytest.mark.parametrize("scale", ["static", -1.0])
def test_a_bad_scale(scale):
    with pytest.raises(InputError, match='"dynamic" or a positive number'):
        GradScaler(scale)
