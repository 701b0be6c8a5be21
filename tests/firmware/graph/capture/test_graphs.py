"""What a lowering may rely on in a captured graph."""

from collections import Counter

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

from tests.support import torch_models
from tests.support.torch_graphs import captured, run
from tests.support.torch_models import MODELS, Gpt, Llama
from waferlab.firmware.graph.builder import strided
from waferlab.firmware.graph.capture.tracer import capture
from waferlab.firmware.graph.nodes import Constant, DType, Input, Matmul, Role


def of_kind(graph, kind):
    return [each for each in graph.nodes() if isinstance(each, kind)]


def test_inputs_have_names_and_roles():
    graph = captured(MODELS["cnn"]).graph
    roles = {each.name: each.role for each in of_kind(graph, Input)}
    assert roles["(argument 0)"] is roles["(argument 1)"] is Role.DATA
    assert roles["4.running_mean"] is Role.STATE
    assert {name for name in roles if roles[name] is Role.WEIGHT} == set(graph.gradients)


def test_products_know_their_layer_in_both_passes():
    products = [each.origin for each in of_kind(captured(MODELS["mlp"]).graph, Matmul)]
    assert [each[:3] for each in products] == [
        ("0", False, "aten.addmm"),
        ("2", False, "aten.addmm"),
        ("2", True, "aten.mm"),
        ("2", True, "aten.mm"),
        ("0", True, "aten.mm"),
    ]
    assert {each.place.rpartition(":")[0] for each in products} == {torch_models.__file__}


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_under_autocast_a_gradient_comes_from_an_f32_product_of_halves(half):
    graph = captured(MODELS["llama"], half=half).graph
    product = strided(graph.gradients["blocks.0.up.weight"])[0]
    assert isinstance(product, Matmul)
    assert (product.dtype, product.operands[0].dtype.is_half) == (DType.F32, True)


def _large_llama(recompute):
    with torch.device("meta"):
        model = Llama(32000, 8192, 64, 8, 28672, 2, recompute)
        ids = torch.empty(8, 2048, dtype=torch.int64)

    def step(ids):
        with torch.autocast("cpu", torch.bfloat16):
            loss = model(ids, ids)
        loss.backward()

    graph = capture(step, (ids,), models=[model]).graph
    assert all(each.is_meta for each in model.parameters())
    assert set(graph.gradients) == {name for name, _ in model.named_parameters()}
    return graph


def test_a_model_on_the_meta_device_needs_no_large_constant():
    graph = _large_llama(recompute=False)
    assert max(each.size for each in of_kind(graph, Constant)) == 32000
    in_blocks = [each for each in of_kind(graph, Matmul) if "blocks" in each.origin.layer]
    assert {each.operands[0].dtype for each in in_blocks} == {DType.BF16}


@pytest.mark.parametrize(("recompute", "backward"), [(False, 2), (True, 3)])
def test_a_checkpoint_repeats_its_products_in_the_backward_pass(recompute, backward):
    origins = Counter(each.origin[:2] for each in of_kind(_large_llama(recompute), Matmul))
    assert (origins["blocks.1.up", False], origins["blocks.1.up", True]) == (1, backward)


def test_an_embedding_of_positions_needs_no_product():
    layers = {each.origin.layer for each in of_kind(captured(MODELS["gpt"]).graph, Matmul)}
    assert {"tokens", "positions"} & layers == {"tokens"}


def _dropped(function, seed=0, shape=(40, 10, 25)):
    def step(x):
        y = function(x)
        y.sum().backward()
        return y, x.grad

    x = torch.ones(shape, requires_grad=True)
    return run(capture(step, (x,)), x, seed=seed)


@pytest.mark.parametrize("p", [0.1, 0.5])
def test_dropout_drops_its_share_in_both_passes(p):
    y, gradient = _dropped(nn.Dropout(p))
    assert y.unique().tolist() == pytest.approx([0, 1 / (1 - p)])
    assert (y == 0).float().mean() == pytest.approx(p, abs=0.015)
    assert torch.equal(y, gradient)


def test_dropout_differs_by_seed_and_by_call():
    once, again, other = (_dropped(F.dropout, seed)[0] for seed in (1, 1, 2))
    assert torch.equal(once, again)
    assert (once == other).float().mean() == pytest.approx(0.5, abs=0.02)
    twice = _dropped(lambda x: F.dropout(F.dropout(x)))[0]
    assert (twice == 0).float().mean() == pytest.approx(0.75, abs=0.02)


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_drops_the_same_elements_again(reentrant):
    y, gradient = _dropped(lambda x: checkpoint(F.dropout, x, use_reentrant=reentrant))
    assert torch.equal(y, gradient)


def test_attention_with_dropout_keeps_its_mean():
    def attend(x):
        return F.scaled_dot_product_attention(x, x, x, dropout_p=0.25, is_causal=True)

    y = _dropped(attend, shape=(30, 4, 12, 2))[0]
    assert y[:, :, 0].unique().tolist() == pytest.approx([0, 4 / 3])
    assert y.mean() == pytest.approx(1, abs=0.03)


def test_random_tensors_have_their_moments():
    def draws():
        normal = torch.normal(torch.ones(100, 100), 2)
        return (
            torch.rand(100, 100),
            torch.randn(100, 100),
            torch.randint(2, 5, (100, 100)) * 1.0,
            normal,
        )

    found = [[each.mean().item(), each.var().item()] for each in run(capture(draws))]
    for moments, expected in zip(found, [[0.5, 1 / 12], [0, 1], [3, 2 / 3], [1, 4]], strict=True):
        assert moments == pytest.approx(expected, rel=0.05, abs=0.03)


def test_tracing_leaves_the_generator_and_the_model_alone():
    model, ids = Gpt(dropout=0.5), torch.zeros(2, 3, dtype=torch.int64)
    state = torch.get_rng_state()
    capture(lambda ids: model(ids, ids).backward(), (ids,), models=[model])
    assert torch.equal(state, torch.get_rng_state())
    assert all(each.grad is None for each in model.parameters())
    model(ids, ids).backward()
    assert all(type(each.grad) is torch.Tensor for each in model.parameters())
