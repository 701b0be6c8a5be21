"""Plans of what PyTorch's modules do, on the numpy interpreter."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from tests.support.plan_interpreter import interpret, moves
from tests.support.torch_cases import CASES
from tests.support.torch_graphs import Function, captured
from tests.support.torch_models import MODELS, Gpt, Llama
from waferlab.firmware.graph.capture.tracer import capture
from waferlab.firmware.graph.nodes import ancestry
from waferlab.firmware.wse.arch import WSE2, WSE3
from waferlab.firmware.wse.streaming.layout import Target
from waferlab.firmware.wse.streaming.plan import Gradient, Load, Store, Stream
from waferlab.firmware.wse.streaming.planner import plan

WHOLE_SAMPLES = Target(WSE2, 3, 2, wafers=2)  # in each row, for a batch of 4


def check(case, target, tolerance=1e-4):
    made = plan(case.graph, target, must_fit=False)
    wanted = case.outputs, case.gradients
    for found, expected in zip(interpret(made, case.inputs), wanted, strict=True):
        assert found.keys() == expected.keys()
        for name, value in expected.items():
            scale = max(1, abs(value[np.isfinite(value)]).max(initial=0))
            np.testing.assert_allclose(found[name], value, 0, tolerance * scale, err_msg=name)
    return made


def count(made, kind):
    return sum(isinstance(step, kind) for step in made.steps)


def comes_back(made):
    """Whether a tensor leaves the mesh only to be streamed to it again."""
    left = {step.sent for step in made.steps if isinstance(step, Store | Gradient)}
    return not left.isdisjoint(ancestry(node for step in made.steps for node in step.streamed))


@pytest.mark.parametrize(("seed", "name"), [*enumerate(CASES)], ids=list(CASES))
def test_every_operation(seed, name):
    target = Target(WSE2, 1 + seed % 3, 1 + seed // 4 % 3, wafers=1 + seed % 4)
    check(captured(CASES[name], seed), target)


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("mlp", {}),
        ("cnn", {"lines": 1, "row": 11}),
        ("gpt", {"lines": 14, "row": 1}),  # the last is for the gradient of the positions
        ("llama", {"lines": 34}),
    ],
)
def test_a_model_needs_only_cheap_moves(name, kinds):
    case = captured(MODELS[name])
    made = check(case, WHOLE_SAMPLES)
    assert moves(made) == kinds
    assert not comes_back(made)
    assert all(step.mask for step in made.steps if isinstance(step, Gradient))
    check(case, Target(WSE2, 2, 5))


@pytest.mark.parametrize("name", MODELS)
def test_a_model_in_halves(name):
    check(captured(MODELS[name], half=torch.bfloat16), Target(WSE2, 2, 3, wafers=3), 2e-2)


@pytest.mark.parametrize(
    ("window", "stride", "loaded"), [(3, 1, 40), (2, 1, 2 * 39), (30, 3, 30 * 4)]
)
def test_data_is_loaded_once_if_windows_overlap_much_and_their_stride_is_short(
    window, stride, loaded
):
    case = captured(lambda draw: (nn.Conv1d(3, 1, window, stride), draw.fixed(4, 3, 40)))
    made = check(case, WHOLE_SAMPLES)
    sizes = [step.result.node.size for step in made.steps if isinstance(step, Load)]
    assert max(sizes) == 4 * 3 * loaded
    assert not comes_back(made)


def test_one_sequence_is_planned_as_a_batch_is():
    def planned(batch):
        case = captured(lambda draw: (Llama(layers=1), *(draw.ids(19, batch, 6) for _ in "xy")))
        return check(case, WHOLE_SAMPLES)

    one, four = planned(1), planned(4)
    assert moves(one) == moves(four)
    assert [count(one, kind) for kind in (Stream, Gradient)] == [17, 9]
    assert not comes_back(one)


def test_a_product_of_positions_and_frequencies_is_made_where_it_is_used():
    def rotated(x, linear):
        angles = torch.rand(1, 3, 1) @ torch.arange(6.0).reshape(1, 1, 6)
        return linear(x) * torch.cat([angles.mT] * 2, -1).cos()

    case = captured(lambda draw: (Function(rotated, linear=nn.Linear(5, 6)), draw.fixed(4, 6, 5)))
    assert moves(check(case, WHOLE_SAMPLES)).keys() == {"lines"}


def test_pytorchs_own_encoder_keeps_its_tokens_in_place():
    def step(x, labels, layer):
        return F.cross_entropy(layer(x.transpose(0, 1)).permute(1, 2, 0), labels)

    layer = nn.TransformerEncoderLayer(8, 2, 12)
    case = captured(
        lambda draw: (Function(step, layer=layer), draw.fixed(4, 5, 8), draw.ids(8, 4, 5))
    )
    made = check(case, WHOLE_SAMPLES)
    assert moves(made).keys() == {"lines"}
    assert not comes_back(made)


def test_the_backward_pass_computes_again_only_if_memory_is_short():
    case = captured(lambda draw: (Gpt(), draw.ids(19, 4, 8), draw.ids(19, 4, 8)))
    roomy = plan(case.graph, Target(WSE2, 1, 2))
    less = (roomy.bytes_used - 2048) // 1024 * 1024
    short = check(case, Target(replace(WSE2, sram_bytes=less), 1, 2))
    assert short.bytes_used <= less
    assert len(short.steps) > len(roomy.steps)
    assert count(short, Stream) == count(roomy, Stream)


@pytest.mark.slow
def test_llama_8b_is_planned_for_2048_wafers():
    with torch.device("meta"):
        model = Llama(128256, 4096, 32, 8, 14336, layers=32)
        batch = [torch.zeros(2048, 4096, dtype=torch.long) for _ in "xy"]
    graph = capture(lambda *batch: model(*batch).backward(), batch, models=[model]).graph
    made = plan(graph, Target(WSE3, 762, 1172, 2048), must_fit=False)
    assert count(made, Gradient) == 32 * 7 + 2
    assert not comes_back(made)
