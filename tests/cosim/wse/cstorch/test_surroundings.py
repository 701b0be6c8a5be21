"""Python's state round a traced step is neither frozen nor lost, and costs few traces."""

import random
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy

from tests.cosim.wse.cstorch.test_tracing import batches, on_both, prepared, zero_last
from waferlab.cosim.wse.cstorch import optim
from waferlab.cosim.wse.cstorch.closures import step_closure
from waferlab.cosim.wse.cstorch.executor import DataExecutor
from waferlab.cosim.wse.cstorch.loaders import DataLoader
from waferlab.cosim.wse.cstorch.models import compile
from waferlab.cosim.wse.cstorch.tracing import trace
from waferlab.firmware.errors import InputError

X = torch.tensor([[1.0, -2.0]])
FACTOR = 1


def traces(csx, script):
    cluster = csx.cluster
    on_both(script)
    return len(cluster.graphs)


def times_factor(x):
    return x * FACTOR


class Trainer:
    def __init__(self):
        self.settings, self.step, self.other = {"deep": [1]}, 0, 0

    def scaled(self, x):
        return x * self.settings["deep"][0]


def in_a_global():
    return lambda x: times_factor(x), lambda value: globals().update(FACTOR=value)


def in_an_object():
    trainer = Trainer()
    return trainer.scaled, partial(trainer.settings["deep"].__setitem__, 0)


def in_a_module():
    layer = nn.LeakyReLU()
    return lambda x: layer(x), partial(setattr, layer, "negative_slope")


def in_an_array():
    array = np.ones(2, np.float32)
    return lambda x: x * torch.from_numpy(array), array.fill


@pytest.mark.parametrize("made", [in_a_global, in_an_object, in_a_module, in_an_array])
def test_each_value_of_a_number_has_its_own_trace(csx, made):
    def script():
        function, change = made()
        traced = trace(function)
        return [(change(value), traced(X))[1] for value in (1, 2, 1, 2)]

    assert traces(csx, script) == 2


def test_a_tensor_that_is_replaced_and_a_hook_that_is_added(csx):
    def script():
        loss = nn.CrossEntropyLoss(torch.ones(2), reduction="sum")
        traced, label = trace(lambda x, y: loss(x, y)), torch.tensor([1])
        found = [traced(X, label)]
        loss.weight = torch.full((2,), 3.0)
        found.append(traced(X, label))
        loss.register_forward_hook(lambda _, __, output: -output)
        return [*found, traced(X, label)]

    assert traces(csx, script) == 3


def test_what_the_step_does_not_use_may_change(csx):
    run, trainer, calls, seen = prepared(torch.optim), Trainer(), 0, []
    tally = [0]
    note = step_closure(lambda: seen.append(trainer.other))

    @trace
    def step(x, y):
        nonlocal calls
        calls += 1
        tally[0] += 1
        zero_last(run, trainer.scaled(x), y)
        note()

    for batch in batches():
        trainer.step += 1
        trainer.other += 1
        step(*batch)
    assert (calls, tally, seen) == (1, [1], [1, 2, 3, 4, 5])


def test_a_counter_an_executor_and_pythons_random_numbers(csx):
    def script():
        count, executor = 0, DataExecutor(DataLoader(lambda: [X] * 3))

        def counting(x):
            nonlocal count
            count += 1
            return x * count

        random.seed(0)
        others = lambda x: x * executor.user_iteration, lambda x: x * random.random()
        functions = [trace(each) for each in (counting, *others)]
        return [[each(x) for each in functions] for x in executor]

    on_both(script)


def test_modes_and_rates_that_a_step_sets(csx):
    def script():
        model = compile(nn.Linear(5, 3))
        nn.init.ones_(model.weight)
        nn.init.zeros_(model.bias)
        optimizer, modes = optim.SGD(model.parameters(), 0.1), []

        @trace
        def step(x, y, rate):
            model.train()
            optimizer.param_groups[0]["lr"] = rate
            cross_entropy(model(x), y).backward()
            optimizer.step()

        rates = 0.1, 0.5, 0.1, 0.5, 0.1, torch.tensor(0.2), torch.tensor(0.3)
        for rate in rates:
            model.eval()
            step(*batches()[0], rate)
            modes.append(model.training)
        return modes, model.state_dict()

    on_both(script)


def test_tensors_that_a_step_leaves_behind_have_values(csx):
    def script():
        run, kept, losses, total, found = prepared(), {}, [], 0.0, []
        run.model.get_submodule("0").register_forward_hook(lambda *given: kept.update(out=given[2]))

        @trace
        def step(x, y):
            nonlocal total
            run.loss = zero_last(run, x, y).detach()
            losses.append(run.loss)
            total = total + run.loss

        for batch in batches([4] * 7):
            step(*batch)
            found.append((kept["out"], run.loss, total))
        return found, losses

    assert traces(csx, script) <= 3


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("average", torch.zeros(2))
        self.hidden, self.terms = None, []

    def forward(self, x):
        self.hidden = (x if self.hidden is None else x + self.hidden[0] / 2,)
        self.average = (self.average + x[0]) / 2
        self.terms.clear()
        self.terms.append(self.hidden[0].sum())
        return self.hidden[0] + self.average


def test_state_is_carried_on_and_a_tensor_that_resets_it_is_left_alone(csx):
    def script():
        model, start, found = compile(Recurrent().eval()), (torch.ones(1, 2),), []
        (plain,) = model.modules()
        for number in range(9):
            if number % 3 == 2:
                plain.hidden = start
            found.append((model(X), model.average, [*model.terms]))
        return found, start

    assert traces(csx, script) == 2


def test_spectral_norm_does_not_overwrite_its_weight(csx):
    def script():
        run, traced = prepared(), trace(zero_last)
        nn.utils.spectral_norm(run.model.get_submodule("0"))
        return [traced(run, *batch) for batch in batches()], run.model.state_dict()

    assert traces(csx, script) == 1


def test_a_refusal_leaves_no_traced_tensor_behind(csx):
    kept = SimpleNamespace(sum=None)

    def step(x):
        kept.sum = x.sum()
        kept.sum.item()

    with pytest.raises(InputError, match="needs a tensor's value"):
        trace(step)(X)
    assert kept.sum is None


def test_pytorchs_scaler_distributions_and_a_gradient_that_the_step_asks_for(csx):
    def script():
        run, scaler = prepared(torch.optim), torch.GradScaler("cpu", 8.0, growth_interval=2)

        @trace
        def step(x, y):
            logits = run.model(x.requires_grad_())
            loss = -torch.distributions.Categorical(logits=logits).log_prob(y).mean()
            scaler.scale(loss).backward()
            scaler.step(run.optimizer)
            scaler.update()
            return loss

        data = batches()
        losses = [step(*batch) for batch in data]
        return losses, [x.grad for x, _ in data], scaler.get_scale(), run.model.state_dict()

    assert traces(csx, script) == 1
