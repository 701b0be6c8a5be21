"""Tiles at both ends of what weight streaming allows, on the model, which needs no build."""

from dataclasses import replace

import pytest
import torch.nn.functional as F
from torch import nn

from tests.cosim.wse.cluster.plans import cluster
from tests.support.torch_graphs import Function, compare
from waferlab.firmware import WSE2, WSE3

LEAST = {
    "colors": 13,
    "input_queues": (1,) * 5,
    "output_queues": (1,) * 4,
    "unbound_depth": 0,
    "microthreads": 1,
    "dsrs": (14, 14, 14),
    "fifos": 1,
    "filters": 0,
    "lanes": 2,
    "banks": 2,
    "sram_bytes": 16 * 1024,
    "cache_bytes": 256,
}
MOST = {"lanes": 16, "banks": 16, "sram_bytes": 60 * 1024, "cache_bytes": 2048}


def block(x, norm, linear):
    """It needs all ten kinds of step."""
    q, k, v = linear(norm(x)).unflatten(-1, (3, 2, 2)).permute(2, 0, 3, 1, 4)
    y = F.scaled_dot_product_attention(q, k, v)
    return y - y.mean((0, 2), keepdim=True)


def case(draw):
    return Function(block, norm=nn.LayerNorm(5), linear=nn.Linear(5, 12)), draw.floats(2, 3, 5)


@pytest.mark.slow
@pytest.mark.parametrize(
    "arch", [replace(WSE2, **LEAST), replace(WSE3, **LEAST), replace(WSE3, **MOST)]
)
def test_every_kind_of_step_agrees_with_pytorch(arch):
    with cluster(1, {"backend": "model"}, arch=arch, mesh=(4, 4)) as machine:

        def on_model(graph, inputs):
            compiled = machine.compile(graph)
            assert len({type(step) for step in compiled.plan.steps}) == 10
            return machine.run(compiled, inputs)

        compare(case, machine=on_model)
