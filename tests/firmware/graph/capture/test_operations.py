"""Each operation's results and gradients, from the graph's reference and from eager PyTorch."""

import pytest
import torch

from tests.support.torch_cases import CASES
from tests.support.torch_graphs import compare
from tests.support.torch_models import MODELS


@pytest.mark.parametrize("name", [*CASES, *MODELS])
def test_agrees_with_pytorch(name):
    compare((CASES | MODELS)[name])


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_agrees_on_more_shapes(name):
    for seed in range(1, 10):
        compare(CASES[name], seed)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("half", "tolerance"), [(torch.float16, 5e-3), (torch.bfloat16, 5e-2)])
def test_agrees_under_autocast(name, half, tolerance):
    compare(MODELS[name], half=half, tolerance=tolerance)
