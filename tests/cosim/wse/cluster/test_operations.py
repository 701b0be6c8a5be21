"""Each PyTorch operation's results and gradients, from the RTL and from eager PyTorch."""

import pytest
import torch

from tests.cosim.wse.cluster.plans import cluster
from tests.support.marks import slow
from tests.support.torch_cases import CASES
from tests.support.torch_graphs import compare, run
from tests.support.torch_models import MODELS
from waferlab.firmware.graph.capture.tracer import capture

QUICK = {"conv2d", "attention grouped", "loss cross-entropy ignoring", "norm batch 2d"}
EVERY = CASES | MODELS
# The wafers, and the mesh of each, for each seed
CLUSTERS = (1, (3, 2)), (2, (2, 3)), (3, (4, 4))


def on_rtl(case, seed, half=None, tolerance=2e-5):
    wafers, mesh = CLUSTERS[seed]
    with cluster(wafers, mesh=mesh) as machine:
        compare(
            case, seed, half, lambda graph, x: machine.run(machine.compile(graph), x), tolerance
        )


@pytest.mark.parametrize("seed", [slow(0), 1, slow(2)])
@pytest.mark.parametrize("name", [name if name in QUICK else slow(name) for name in EVERY])
def test_agrees_with_pytorch(name, seed):
    on_rtl(EVERY[name], seed)


def test_dropout_drops_what_the_reference_drops():
    x = torch.ones(5, 3, 7)
    trace = capture(torch.nn.Dropout(0.25), (x,))
    with cluster(2, mesh=(2, 3)) as machine:
        compiled = machine.compile(trace.graph)
        found = run(trace, x, seed=9, machine=lambda _, inputs: machine.run(compiled, inputs))
    assert torch.equal(found, run(trace, x, seed=9))
    assert 10 < (found == 0).sum() < 45


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("half", "tolerance"), [(torch.float16, 5e-3), (torch.bfloat16, 5e-2)])
def test_agrees_under_autocast(name, half, tolerance):
    on_rtl(MODELS[name], 1, half, tolerance)
