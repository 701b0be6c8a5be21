import pickle
import zlib
from copy import deepcopy

import pytest
import torch
from torch import nn

from tests.support.memoryx_cases import SPARSITIES, VENDOR, masks_of, sparse_model, sparse_steps
from waferlab.cosim.wse.cstorch import optim, sparse
from waferlab.cosim.wse.cstorch.sparse.weights import gradient_mask, prepare_step
from waferlab.firmware.errors import InputError


def row():
    layer = nn.Linear(8, 1, bias=False)
    layer.weight.data.copy_(torch.arange(8.0, 0, -1))
    return layer


def rigl(**options):
    layer = row()
    optimizer = optim.SGD(layer.parameters(), lr=0.0, momentum=0.9)
    sparsity = sparse.RigL(sparsity=0.5, init_method="topk", update={"freq": 2}, **options)
    sparsity.apply(layer)
    optimizer.apply(sparsity)
    return layer, optimizer


@pytest.mark.parametrize("name", SPARSITIES)
def test_masks_are_the_vendors_after_every_step_with_ties_and_without(name):
    runs = [
        masks_of(optim, sparse, SPARSITIES[name], shape, ties)
        for shape in [(6, 8), (64, 96)]
        for ties in (True, False)
    ]
    assert [zlib.crc32("".join(run).encode()) for run in runs] == VENDOR["masks_crc32"][name]


def test_rigl_asks_for_a_dense_gradient_only_to_update_and_grows_by_its_sum():
    layer, optimizer = rigl(drop_fraction=0.25)
    prepare_step()
    assert gradient_mask(layer.weight).tolist() == [[True] * 4 + [False] * 4]
    layer(torch.tensor([1.0, 1, 1, 1, 99, 0, 0, 0])).backward()
    optimizer.step()
    layer.zero_grad()
    assert gradient_mask(layer.weight) is None
    for part in ([1.0, 1, 1, 1, 0, 3, 2, 0], [0.0, 0, 0, 0, 0, 0, 2, 3]):
        layer(torch.tensor(part)).backward()
    assert layer.weight.grad.tolist() == [[1, 1, 1, 1, 0, 0, 0, 0]]
    optimizer.step()
    assert gradient_mask(layer.weight).nonzero()[:, 1].tolist() == [0, 1, 2, 6]
    assert layer.weight.tolist() == [[8, 7, 6, 0, 0, 0, 0, 0]]
    assert optimizer.state[layer.weight]["momentum_buffer"].nonzero()[:, 1].tolist() == [0, 1, 2]


def test_a_drop_fraction_follows_its_schedule():
    layer, optimizer = rigl(drop_fraction={"type": "linear", "init": 0.0, "slope": 0.25})
    for _ in range(2):
        optimizer.zero_grad(set_to_none=False)
        layer(torch.arange(8.0)).backward()
        optimizer.step()
    assert layer.weight_mask.nonzero()[:, 1].tolist() == [0, 1, 6, 7]


@pytest.mark.parametrize(
    "config",
    [SPARSITIES["two"], SPARSITIES["rigl_cycling"] | {"drop_fraction": [0.1, 0.5, 0.9]}],
)
def test_a_sparse_run_resumes_exactly(config):
    first, second = (sparse_model(optim, sparse, config, (6, 8), False) for _ in range(2))
    sparse_steps(*first[:2], False, 0, 4)
    for saved, fresh in zip(first, second, strict=True):
        fresh.load_state_dict(deepcopy(saved.state_dict()))
    assert sparse_steps(*first[:2], False, 4, 12) == sparse_steps(*second[:2], False, 4, 12)


def test_the_first_mask_is_of_the_weights_that_were_loaded_and_is_saved():
    layer = row()
    sparse.Static(0.75, init_method="topk").apply(layer)
    assert layer.state_dict()["weight_mask"].tolist() == [[True] * 2 + [False] * 6]
    layer.load_state_dict({"weight": torch.arange(8.0)[None]}, strict=False)
    assert layer(torch.ones(8)).item() == 6 + 7
    assert pickle.loads(pickle.dumps(layer))(torch.ones(8)).item() == 6 + 7


def test_the_default_filter_leaves_embeddings_norms_heads_and_biases_dense():
    names = ["Embedding", "norm", "lm_head", "fc", "kept"]
    model = nn.ModuleDict({name: nn.Linear(4, 4) for name in names})
    model["kept"].requires_dense = True
    sparse.configure(0.5).apply(model)
    assert [name for name, _ in model.named_buffers()] == ["fc.weight_mask"]
    assert sparse.configure({"sparsity": None}) is None


def test_the_earlier_interface_prunes_regrows_and_keeps_its_masks():
    def make(layer):
        options = {"sparsity": 0.5, "schedule": 2, "drop_fraction": 0.5, "init_method": "topk"}
        return sparse.RigLSparsityOptimizer(layer.named_parameters(), **options)

    sparsity = make(layer := row())
    for _ in range(2):
        sparsity.apply_sparsity()
        layer(torch.arange(8.0)).backward()
        layer.zero_grad()
        sparsity.step()
    resumed = make(other := row())
    resumed.load_state_dict(sparsity.state_dict())
    resumed.apply_sparsity()
    assert layer.weight.tolist() == [[8, 7, 0, 0, 0, 0, 0, 0]]
    assert other.weight.tolist() == [[8, 7, 0, 0, 0, 0, 2, 1]]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (90, "below 1, not 90"),
        ("half", "takes a number"),
        ({"algorithm": "rigl"}, "either 'sparsity' or 'schedule'"),
        ({"algorithm": "rigel", "sparsity": 0.5}, "one of .*rigl.*not 'rigel'"),
        ({"algorithm": "gmp", "sparsity": 0.5}, "sparsity that changes"),
        ({"sparsity": [0.1, 0.2]}, "one number"),
        ({"sparsity": 0.5, "init_method": "best"}, "one of random"),
        (SPARSITIES["rigl"] | {"update": {"every": 3}}, "unexpected keyword argument 'every'"),
        (SPARSITIES["rigl"] | {"update": {"freq": 0}}, "freq must be at least 1"),
        (SPARSITIES["rigl"] | {"drop_fraction": 30}, "from 0 to 1"),
        (SPARSITIES["rigl"] | {"balance_in_groups": 5}, "48 weights do not make 5"),
    ],
)
def test_a_bad_configuration_is_refused(config, message):
    with pytest.raises(InputError, match=message):
        sparse_model(optim, sparse, config, (6, 8), False)


def test_sparsity_on_the_optimizer_alone_is_refused():
    optimizer = optim.SGD(row().parameters(), lr=0.1)
    optimizer.apply(sparse.Static(0.5))
    with pytest.raises(InputError, match=r"call model\.apply"):
        optimizer.step()
