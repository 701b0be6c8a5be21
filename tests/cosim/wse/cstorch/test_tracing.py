"""A traced step on CSX, here over the numpy reference, does what it does in plain PyTorch."""

import pickle
from collections import UserDict
from dataclasses import make_dataclass
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy
from torch.testing import assert_close

from waferlab.cosim.wse.cstorch import checkpoints, metrics, optim, precision, sparse
from waferlab.cosim.wse.cstorch.backend import backend
from waferlab.cosim.wse.cstorch.closures import step_closure
from waferlab.cosim.wse.cstorch.executor import DataExecutor
from waferlab.cosim.wse.cstorch.flags import backends
from waferlab.cosim.wse.cstorch.loaders import DataLoader
from waferlab.cosim.wse.cstorch.models import compile
from waferlab.cosim.wse.cstorch.scaler import GradScaler, optimizer_step
from waferlab.cosim.wse.cstorch.tracing import trace
from waferlab.firmware.errors import InputError
from waferlab.firmware.graph.nodes import DType, Matmul, mask_name


def network(*more):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(5, 8), nn.Tanh(), *more, nn.Linear(8, 3))


def batches(sizes=(4,) * 5):
    random = torch.Generator().manual_seed(1)
    return [
        (torch.randn(size, 5, generator=random), torch.randint(3, (size,), generator=random))
        for size in sizes
    ]


def backward(run, x, y):
    loss = cross_entropy(run.model(x), y)
    loss.backward()
    return loss


def zero_last(run, x, y):
    loss = backward(run, x, y)
    run.optimizer.step()
    run.optimizer.zero_grad()
    run.scheduler.step()
    return loss


def zero_first(run, x, y):
    run.model.zero_grad()
    loss = backward(run, x, y)
    run.optimizer.step()
    return loss


def zero_between(run, x, y):
    loss = cross_entropy(run.model(x), y)
    run.optimizer.zero_grad(set_to_none=False)
    loss.backward()
    run.optimizer.step()
    return {"loss": loss.detach()}


def in_two_halves(run, x, y):
    run.optimizer.zero_grad()
    losses = [backward(run, *half) for half in zip(x.chunk(2), y.chunk(2), strict=True)]
    run.optimizer.step()
    return losses


def clipped(run, x, y):
    backward(run, x, y)
    norm = nn.utils.clip_grad_norm_(run.model.parameters(), 0.1)
    run.optimizer.step()
    run.optimizer.zero_grad()
    return norm


def scaled(run, x, y):
    loss = cross_entropy(run.model(x), y)
    optimizer_step(loss, run.optimizer, run.scaler, max_gradient_norm=0.3)
    return loss


def with_a_closure(run, x, y):
    run.optimizer.zero_grad()
    return run.optimizer.step(lambda: backward(run, x, y))


def prepared(package=optim, *more):
    model = compile(network(*more))
    optimizer = package.AdamW(model.parameters(), lr=0.05, eps=1e-4)
    steps = (0.05, 2, 0.5) if package is optim else (2, 0.5)
    return SimpleNamespace(
        model=model,
        optimizer=optimizer,
        scheduler=package.lr_scheduler.StepLR(optimizer, *steps),
        scaler=GradScaler("dynamic", 4, steps_per_increase=1),
    )


def on_both(script):
    """Run it on the present back end and then on the CPU."""
    found = script()
    backend("CPU")
    assert_close(found, script(), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("package", [optim, torch.optim], ids=["cstorch", "torch"])
@pytest.mark.parametrize(
    "step", [zero_last, zero_first, zero_between, in_two_halves, clipped, scaled, with_a_closure]
)
def test_a_step_is_traced_once_and_repeated(csx, step, package):
    def script():
        run, traced = prepared(package), trace(step)
        return [traced(run, *batch) for batch in batches()], run.model.state_dict()

    cluster = csx.cluster
    on_both(script)
    assert (len(cluster.graphs), len(cluster.updates)) == (1, 4)
    assert cluster.updates[-1][1] == (step in (clipped, scaled))


def test_gradients_add_up_over_calls_and_an_optimizer_may_be_outside(csx):
    def script():
        run, traced = prepared(), trace(backward)
        for number, batch in enumerate(batches()):
            traced(run, *batch)
            if number % 2:
                run.optimizer.step()
                run.optimizer.zero_grad()
        return run.model.state_dict(), [each.grad for each in run.model.parameters()]

    on_both(script)


def test_the_cluster_hears_of_the_unscaled_loss_and_the_size_of_each_update(csx):
    run, traced = prepared(), trace(scaled)
    assert [traced(run, *batch).item() for batch in batches()] == csx.cluster.losses
    assert csx.cluster.updates[0][0]["0.weight"] == 4 * 4 * 40  # itself, its gradient, 2 moments


def test_a_short_batch_a_mode_and_a_frozen_weight_are_each_traced_once(csx):
    def script():
        run, traced, losses = prepared(optim, nn.BatchNorm1d(8, affine=False)), trace(zero_last), []
        for number, batch in enumerate(batches([4, 3, 4, 3, 4, 4, 4])):
            run.model.train(number != 4)
            run.model.get_parameter("0.weight").requires_grad_(number != 5)
            run.model.get_parameter("0.bias").requires_grad_(False)
            losses.append(traced(run, *batch))
        return losses, run.model.state_dict()

    cluster = csx.cluster
    on_both(script)
    assert len(cluster.graphs) == 4


def test_a_batch_that_is_no_argument_is_not_stale(csx, capsys):
    def script():
        run, losses = prepared(), []
        traced = trace(lambda: zero_last(run, *batch))
        for batch in batches([2] * 10):  # noqa: B007
            losses.append(traced())
        return losses

    on_both(script)
    assert capsys.readouterr().err.count("has been traced") == 1


def test_retracing_can_be_asked_for(csx):
    backends.csx.debug.retrace_every_iteration = True
    factors = [1, 2]
    traced = trace(lambda x: x * factors.pop())
    assert [traced(torch.ones(1)).item() for _ in range(2)] == [2, 1]
    with pytest.raises(InputError, match="has no retrace there"):
        backends.csx.debug.retrace = True


@pytest.mark.parametrize("assign", [False, True])
def test_weights_that_are_loaded_later_take_effect(csx, assign):
    model, (x, _) = compile(network()).eval(), batches()[0]
    other = network()
    nn.init.normal_(other[0].weight)
    model(x)
    model.load_state_dict(other.state_dict(), assign=assign)
    assert_close(model(x), other(x))
    assert len(csx.cluster.inputs) == 2


def test_a_compiled_model_never_runs_on_the_host(csx):
    model, (x, _) = compile(network(), "CSX"), batches()[0]
    for call in (model, model.forward, model.train()):
        with pytest.raises(InputError, match=r"only inside a function that has @cstorch\.trace"):
            call(x)
    backend("CPU")
    with pytest.raises(InputError, match="an earlier back end"):
        model(x)


def test_a_compiled_model_can_still_be_pickled(csx):
    compile(model := network())
    copy, seen = pickle.loads(pickle.dumps(model)), []
    copy.apply(seen.append)
    assert seen == [*copy, copy]


def test_a_lazy_module_is_refused(csx):
    with pytest.raises(InputError, match="a lazy module has no weights yet"):
        compile(nn.LazyLinear(2)).eval()(torch.ones(1, 1))


def test_a_batch_may_be_any_mapping_and_a_result_a_dataclass(csx):
    result = make_dataclass("Result", ["sums", "name"])
    traced = trace(lambda batch: result(batch["x"].sum(1), batch["name"]))
    found = [traced(UserDict(x=torch.full((1, 2), each), name="a")) for each in (1.0, 2.0)]
    assert [(each.sums.item(), each.name) for each in found] == [(2, "a"), (4, "a")]
    assert len(csx.cluster.graphs) == 1


def test_an_array_is_a_constant_of_the_step(csx):
    traced = trace(lambda x, array: x * torch.from_numpy(array))
    assert [traced(torch.ones(1), np.float32([each])).item() for each in (2, 3)] == [2, 3]


def test_a_rate_that_a_step_reads_follows_its_schedule(csx):
    def script():
        run = prepared()

        @trace
        def step(x, y):
            before = run.scheduler.get_last_lr()[0] * 1
            zero_last(run, x, y)
            return before, run.scheduler.get_last_lr()[0]

        return [step(*batch) for batch in batches()]

    on_both(script)


def test_closures_and_metrics_inside_a_traced_function(csx):
    def script():
        run, seen, accuracy = prepared(), [], metrics.AccuracyMetric("accuracy")
        mean, perplexity = metrics.MeanMetric("mean"), metrics.PerplexityMetric("perplexity")
        note = step_closure(lambda into, *values: into.append([each.item() for each in values]))

        @trace
        def step(x, y):
            right = accuracy(y, run.model(x).argmax(1))
            loss = zero_last(run, x, y)
            note(seen, loss, right, mean(loss), perplexity(y, loss * len(y)))

        for number, batch in enumerate(DataExecutor(DataLoader(batches))):
            step(*batch)
            if number == 2:
                accuracy.reset()
        losses = torch.tensor(seen)[:, 0]
        assert_close(
            [float(mean), float(perplexity)],
            [losses.mean().item(), losses.mean().exp().item()],
            rtol=1e-5,
            atol=0,
        )
        return torch.tensor(seen)

    on_both(script)


def test_rigl_gets_whole_gradients_only_when_it_is_due(csx):
    def script():
        run, traced = prepared(), trace(clipped)
        sparsity = sparse.RigL(sparsity=0.5, update={"freq": 3}, drop_fraction=0.4)
        run.model.apply(sparsity)
        run.optimizer.apply(sparsity)
        norms = [traced(run, *batch) for batch in DataExecutor(DataLoader(batches))]
        return norms, run.model.state_dict()

    cluster = csx.cluster
    on_both(script)
    masked = [mask_name("0.weight") in each for each in cluster.inputs]
    assert sorted(set(masked)) == [False, True]
    assert all((each["0.weight"] == 0).sum() >= 20 for each in cluster.inputs)


@pytest.mark.parametrize(
    ("half", "dtype"), [(None, DType.F32), ("float16", DType.F16), (torch.bfloat16, DType.BF16)]
)
def test_products_take_16_bits_only_when_asked(csx, half, dtype):
    run, traced = prepared(), trace(scaled)
    traced(run, *batches()[0])
    if half:
        precision.set_half_dtype(half)
    traced(run, *batches()[0])
    products = [each for each in csx.cluster.graphs[-1].nodes() if isinstance(each, Matmul)]
    assert {each.operands[0].dtype for each in products} == {dtype}


def test_dropout_changes_with_each_step_and_resumes_from_a_checkpoint(csx, tmp_path):
    def dropped(count):
        return [traced(torch.ones(2, 32)) for _ in range(count)]

    traced = trace(nn.Dropout())
    torch.manual_seed(3)
    dropped(2)
    checkpoints.save({}, tmp_path / "step.mdl")
    expected = dropped(2)
    assert not expected[0].equal(expected[1])
    checkpoints.load(tmp_path / "step.mdl")
    assert_close(dropped(2), expected)


def test_compile_only_runs_nothing(csx):
    cluster, run, seen = backend("CSX", compile_only=True).cluster, prepared(), []
    for batch in DataExecutor(DataLoader(batches), 5):
        step_closure(seen.append)(trace(zero_last)(run, *batch))
    assert (len(cluster.graphs), cluster.inputs, seen) == (1, [], [])


def test_a_refused_function_leaves_the_optimizer_usable(csx):
    run = prepared(torch.optim)
    with pytest.raises(InputError, match="value"):
        trace(lambda x, y: backward(run, x, y).item())(*batches()[0])
    assert trace(zero_last)(run, *batches()[0]) > 0
    assert "zero_grad" not in vars(run.optimizer)


def test_pytorchs_refusal_has_the_scripts_line(csx):
    with pytest.raises(InputError, match=r"test_tracing\.py:\d+: PyTorch refuses this: .*\[2, 4\]"):
        trace(lambda x: nn.functional.linear(x, torch.ones(3, 5)))(torch.ones(2, 4))


def test_the_scripts_own_error_has_none_of_the_tracers_frames(csx):
    with pytest.raises(KeyError) as caught:
        trace(lambda x: {}["y"])(torch.ones(1))
    assert [each.name for each in caught.traceback[1:]] == ["traced", "<lambda>"]


def test_a_library_can_ask_whether_it_is_traced_and_pytorch_is_not_told(csx):
    def step(x):
        assert torch.jit.is_tracing()
        return torch.func.functional_call(layer, {"weight": x}, x)

    layer = nn.Linear(2, 1, bias=False)
    assert trace(step)(torch.ones(1, 2)).item() == 2
