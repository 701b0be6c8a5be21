from copy import deepcopy

import pytest
import torch
from torch import nn

from tests.support.memoryx_cases import (
    OPTIMIZERS,
    SCHEDULERS,
    VENDOR,
    descend,
    make_optimizer,
    rates,
)
from waferlab.cosim.wse.cstorch import optim
from waferlab.cosim.wse.cstorch.optim import lr_scheduler
from waferlab.cosim.wse.cstorch.optim.values import lending_values, refill_lent_values
from waferlab.cosim.wse.cstorch.stepping import recording
from waferlab.firmware.errors import InputError


def sgd():
    return make_optimizer(optim, "SGD", {"lr": 1.0})[1]


def replay(calls):
    for call in calls:
        call.function(*call.arguments, **call.keywords)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_an_optimizer_has_the_vendors_weights_and_keys_and_resumes_exactly(name):
    weight, optimizer = make_optimizer(optim, *OPTIMIZERS[name])
    descend(weight, optimizer, 0, 5)
    state = deepcopy(optimizer.state_dict())
    resumed, second = make_optimizer(optim, *OPTIMIZERS[name])
    resumed.data.copy_(weight)
    second.load_state_dict(state)
    descend(weight, optimizer, 5, 12)
    descend(resumed, second, 5, 12)
    vendor = VENDOR["optimizers"][name]
    assert weight.tolist() == resumed.tolist() == pytest.approx(vendor["weight"], rel=2e-6)
    assert sorted(state["state"][0]) == vendor["state"]
    assert sorted(state["param_groups"][0]) == vendor["settings"]


@pytest.mark.parametrize("kind", ["Adam", "AdamW"])
def test_a_run_of_pytorchs_adam_can_be_continued(kind):
    options = {"lr": 0.1, "eps": 1e-12, "weight_decay": 0.1}
    expected, theirs = make_optimizer(torch.optim, kind, options)
    descend(expected, theirs, 0, 3)
    weight, ours = make_optimizer(optim, kind, {})
    weight.data.copy_(expected)
    ours.load_state_dict(deepcopy(theirs.state_dict()))
    descend(expected, theirs, 3, 8)
    descend(weight, ours, 3, 8)
    assert weight.tolist() == pytest.approx(expected.tolist(), rel=1e-4)


def test_a_group_of_adam_has_its_own_decay_even_if_it_is_added_later():
    plain, decayed = (nn.Parameter(torch.ones(1)) for _ in range(2))
    optimizer = optim.Adam([{"params": [plain], "weight_decay": 0.0}], lr=0.5, weight_decay=0.3)
    optimizer.add_param_group({"params": [decayed]})
    plain.grad, decayed.grad = torch.zeros(1), torch.zeros(1)
    optimizer.step()
    assert [plain.item(), decayed.item()] == pytest.approx([1, 0.5], abs=1e-3)


def test_the_powers_of_the_betas_are_not_rounded_to_a_weights_type():
    optimizer = optim.Adam([weight := nn.Parameter(torch.ones(2).bfloat16())])
    optimizer.load_state_dict(optimizer.state_dict())
    assert optimizer.state[weight]["beta2_power"].item() == pytest.approx(0.999)


def test_a_scripts_own_optimizer_is_left_for_memoryx_and_its_hooks_run_once():
    class Twice(optim.SGD):
        def step(self, closure=None):
            super().step()
            super().step()

    sgd()
    optimizer, seen, calls = Twice([weight := nn.Parameter(torch.ones(1))], 0.25), [], []
    optimizer.register_step_post_hook(lambda *_: seen.append(weight.item()))
    optimizer.register_zero_grad_post_hook(lambda *_: seen.append(weight.grad))
    weight.grad = torch.ones(1)
    with recording(calls.append):
        assert optimizer.step(lambda: seen.append("model") or 7) == 7
        optimizer.zero_grad()
    assert (seen, weight.item()) == (["model"], 1)
    replay(calls)
    assert seen == ["model", 0.5, None]


@pytest.mark.parametrize("name", VENDOR["schedulers"])
def test_a_scheduler_has_the_vendors_rates_and_resumes_exactly(name):
    first, second = (SCHEDULERS[name](lr_scheduler, sgd()) for _ in range(2))
    early = rates(first.optimizer, first, 5)
    state = first.state_dict()
    late = rates(first.optimizer, first, 19)
    assert early + late == pytest.approx(VENDOR["schedulers"][name], rel=2e-6, abs=1e-7)
    second.load_state_dict(state)
    assert rates(second.optimizer, second, 19) == late


def test_warm_restarts_are_pytorchs():
    ours = SCHEDULERS["restarts"](lr_scheduler, sgd())
    optimizer = make_optimizer(torch.optim, "SGD", {"lr": 0.5})[1]
    theirs = torch.optim.lr_scheduler.CosineAnnealingWarmRestarts(optimizer, 7, eta_min=0.1)
    assert rates(ours.optimizer, ours, 20) == pytest.approx(rates(optimizer, theirs, 20))


def test_a_scheduler_sets_only_the_groups_with_its_tags():
    groups = [{"params": [nn.Parameter(torch.ones(1))], "tags": tags} for tags in ("a", ["b"])]
    optimizer = optim.SGD(groups, lr=1.0)
    assert lr_scheduler.ConstantLR(optimizer, 0.5, None, "b").get_last_lr() == [None, 0.5]
    assert [group["lr"] for group in optimizer.param_groups] == [1, 0.5]


def test_a_rate_that_a_trace_holds_moves_on_unless_the_step_was_skipped():
    scheduler, calls = lr_scheduler.StepLR(sgd(), 1.0, 1, 0.5), []
    kept = scheduler.optimizer.param_groups[0]["lr"]
    with lending_values(), recording(calls.append):
        before = scheduler.optimizer.param_groups[0]["lr"]
        scheduler.step()
        (after,) = scheduler.get_last_lr()
    seen = []
    for scheduler.optimizer.step_skipped in (False, False, True):
        refill_lent_values()
        replay(calls)
        seen.append((before.item(), after.item()))
    assert (kept, seen) == (1, [(1, 0.5), (0.5, 0.25), (0.25, 0.25)])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: make_optimizer(optim, "SGD", {"lr": -1}), "lr must be at least 0, not -1"),
        (lambda: make_optimizer(optim, "SGD", {"lr": 1, "nesterov": True}), "needs a momentum"),
        (lambda: make_optimizer(optim, "Adam", {"betas": (0.9, 1)}), "betas must be"),
        (lambda: lr_scheduler.StepLR(sgd(), 1, 0, 0.5), "step_size must be above 0"),
        (lambda: lr_scheduler.ConstantLR(sgd(), 1, None, "a"), "no parameter group has"),
        (lambda: lr_scheduler.CyclicLR(sgd(), 0, 1, mode="saw"), "mode must be one of"),
        (lambda: lr_scheduler.PiecewiseConstantLR(sgd(), [1, 2], [3, 4]), "need 1 milestones"),
        (
            lambda: lr_scheduler.SequentialLR(sgd(), [lr_scheduler.ConstantLR(sgd(), 1)], []),
            "the same optimizer",
        ),
        (lambda: lr_scheduler.ConstantLR(sgd(), 1).load_state_dict({}), "not the state of"),
    ],
)
def test_bad_settings_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()
