"""The model and the data that digits.py and digits_plain.py share.

The images are scikit-learn's copy of the UCI handwritten digits, by E. Alpaydin and C. Kaynak.
"""

import itertools
from collections.abc import Iterator

import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn

STEPS, BATCH, HELD_OUT = 200, 48, 360
SGD = {"lr": 0.15, "momentum": 0.9}


def make_model() -> nn.Module:
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 10))


def _shuffled(count: int, seed: int) -> Tensor:
    return torch.randperm(count, generator=torch.Generator().manual_seed(seed))


def _digits(part: slice) -> tuple[Tensor, Tensor]:
    images, labels = map(torch.as_tensor, load_digits(return_X_y=True))
    chosen = _shuffled(len(labels), seed=0)[part]
    return images[chosen].float() / 16, labels[chosen]


def training_batches(first_step: int = 0) -> Iterator[tuple[Tensor, Tensor]]:
    """A step's batch depends on its number alone, so a resumed run sees the same ones."""
    images, labels = _digits(slice(HELD_OUT, None))
    for step in itertools.count(first_step):
        epoch, place = divmod(step, len(labels) // BATCH)
        chosen = _shuffled(len(labels), seed=epoch).split(BATCH)[place]
        yield images[chosen], labels[chosen]


def held_out_batches() -> list[tuple[Tensor, Tensor]]:
    images, labels = _digits(slice(HELD_OUT))
    return list(zip(images.split(120), labels.split(120), strict=True))
