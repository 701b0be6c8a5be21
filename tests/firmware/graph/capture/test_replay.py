"""Several steps of one trace must leave the real tensors as eager PyTorch leaves them."""

import copy

import pytest
import torch
from torch import nn
from torch.nn.utils import clip_grad_norm_, clip_grad_value_

from tests.support.torch_graphs import run
from tests.support.torch_models import cnn, mlp
from waferlab.firmware.graph.capture.tracer import active_tracer, capture


def later(function, *arguments):
    tracer = active_tracer()
    return tracer.defer(function, *arguments) if tracer else function(*arguments)


def plain(model, optimizer, x, labels):
    later(optimizer.zero_grad)
    loss = model(x, labels)
    loss.backward()
    later(optimizer.step)
    return loss


def clipped(model, optimizer, x, labels):
    model(x, labels).backward()
    norm = clip_grad_norm_(model.parameters(), 0.1)
    clip_grad_value_(model.parameters(), 0.01)
    later(optimizer.step)
    model.zero_grad()
    return norm


def cleared_first(model, optimizer, x, labels):
    model.zero_grad()
    model(x, labels).backward()
    later(optimizer.step)


def zeroed_between_the_passes(model, optimizer, x, labels):
    loss = model(x, labels)
    optimizer.zero_grad(set_to_none=False)
    loss.backward()
    later(optimizer.step)


def never_cleared(model, optimizer, x, labels):
    model(x, labels).backward()


def in_two_halves(model, optimizer, x, labels):
    for half in zip(x.chunk(2), labels.chunk(2), strict=True):
        (model(*half) / 2).backward()
    total = torch.zeros(())
    for weight in model.parameters():
        total += weight.grad.flatten()[1:].square().sum()
    model(x, labels).backward()
    later(optimizer.step)
    later(optimizer.zero_grad)
    return total


def by_hand(model, optimizer, x, labels):
    model(x, labels).backward()
    for weight in model.parameters():
        weight.grad = weight.grad / 2
        weight.data -= 0.1 * weight.grad
        weight.grad = None


def averaged(model, optimizer, x, labels):
    loss = plain(model, optimizer, x, labels)
    with torch.no_grad():
        model.average.mul_(0.9).add_(model[0].weight, alpha=0.1)
        model.totals[1] += loss
        model.count = model.count + len(x)
    return model[0].weight.norm()


STEPS = plain, clipped, cleared_first, zeroed_between_the_passes, never_cleared, in_two_halves


@pytest.mark.parametrize("step", [*STEPS, by_hand, averaged])
@pytest.mark.parametrize(("make", "shape"), [(mlp, (12,)), (cnn, (1, 8, 8))])
def test_three_steps(step, make, shape):
    torch.manual_seed(0)
    model = make()
    model.register_buffer("average", torch.zeros_like(model[0].weight))
    model.register_buffer("totals", torch.zeros(2))
    model.register_buffer("count", torch.tensor(0))
    twin = copy.deepcopy(model)
    ours, theirs = (torch.optim.SGD(each.parameters(), 0.1, 0.9) for each in (model, twin))
    batches = [(torch.randn(6, *shape), torch.randint(5, (6,))) for _ in range(3)]
    trace = capture(lambda *batch: step(model, ours, *batch), batches[0], models=[model])
    for batch in batches:
        torch.testing.assert_close(run(trace, *batch), step(twin, theirs, *batch))
        torch.testing.assert_close(model.state_dict(), twin.state_dict())
        torch.testing.assert_close(*([x.grad for x in each.parameters()] for each in (model, twin)))
    assert trace.updates == (step is not never_cleared)
    assert trace.updates_after_all == (
        step in (clipped, in_two_halves, by_hand, zeroed_between_the_passes)
    )


def test_a_weights_hook_runs_once_in_each_step():
    weight = nn.Parameter(torch.ones(3))
    weight.register_hook(lambda gradient: gradient * 10)
    run(capture(lambda: (weight * 2).sum().backward()))
    assert weight.grad.tolist() == [20] * 3


def test_arguments_get_their_writes_and_their_gradients():
    def step(x, total):
        total += x.detach().sum()
        (x * x).sum().backward()

    x, total = torch.tensor([1.0, 2.0], requires_grad=True), torch.zeros(())
    trace = capture(step, (x, total))
    for _ in range(2):
        run(trace, x, total)
    assert (x.grad.tolist(), total) == ([4, 8], 6)


def test_a_call_at_the_top_runs_before_the_inputs_are_read():
    scale = torch.ones(())

    def step(x):
        later(scale.mul_, 2)
        return x * scale

    trace = capture(step, (torch.ones(1),))
    assert [run(trace, torch.ones(1)).item() for _ in range(2)] == [2, 4]


def test_a_closure_gets_its_own_list_and_each_value_as_it_was():
    seen = []

    def step(x):
        y = x * 2
        active_tracer().observe(lambda y, into: into.append(y["y"].item()), {"y": y}, into=seen)
        return y.add_(1)

    assert run(capture(step, (torch.ones(1),)), torch.tensor([3.0])) == 7
    assert seen == [6]


class Cached(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("base", torch.tensor([1.0, 2.0]))
        self.table = None

    def forward(self, x):
        self.table = self.base * 3 if self.table is None else self.table
        self.latest = x + self.table
        return self.latest


def test_a_table_that_one_trace_made_serves_the_next():
    model = Cached()
    for rows in 1, 1, 2:
        x = torch.ones(rows, 2)
        assert run(capture(model, (x,), models=[model]), x).tolist() == [[4, 7]] * rows


def test_inference_mode():
    model, x, labels = mlp(), torch.randn(3, 12), torch.tensor([0, 1, 2])
    step = torch.inference_mode()(model)
    torch.testing.assert_close(run(capture(step, (x, labels)), x, labels), step(x, labels))


def test_a_trace_accepts_only_what_it_was_made_for():
    model, x = nn.Dropout(), torch.ones(2)
    trace = capture(lambda x, scale: model(x) * scale, (x, 2), models=[model])
    assert trace.accepts((x * 2, 2), {})
    assert not any(trace.accepts(each, {}) for each in [(x, 3), (x[:1], 2), (x.half(), 2)])
    model.eval()
    assert not trace.accepts((x, 2), {})
