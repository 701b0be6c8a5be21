"""Choosing which weights to keep. A mask is True where its weight is kept.

To choose as the vendor's package does, counts are f32 products rounded down, and ties fall as
`torch.topk` lets them.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from waferlab.firmware.errors import InputError

Shaped = tuple[Tensor, Callable[[Tensor], Tensor]]


class ScoreShaper(ABC):
    @abstractmethod
    def __call__(self, tensor: Tensor) -> Shaped:
        """Scores in rows that each keep the same number, and the way back to the old shape."""


class ScoreFlattener(ScoreShaper):
    def __call__(self, tensor: Tensor) -> Shaped:
        return tensor.flatten(), lambda rows: rows.reshape(tensor.shape)


@dataclass
class OutputGroupScoreShaper(ScoreShaper):
    num_groups: int

    def __call__(self, tensor: Tensor) -> Shaped:
        if tensor.numel() % self.num_groups:
            raise InputError(f"{tensor.numel()} weights do not make {self.num_groups} equal groups")
        return tensor.reshape(self.num_groups, -1), lambda rows: rows.reshape(tensor.shape)


class InputGroupScoreShaper(OutputGroupScoreShaper):
    def __call__(self, tensor: Tensor) -> Shaped:
        rows, restore = super().__call__(tensor.transpose(0, 1))
        return rows, lambda rows: restore(rows).transpose(0, 1).contiguous()


def _highest(score: Tensor, shaper: ScoreShaper | None, count: Callable[[int], int]) -> Tensor:
    """`count` is given the length of a row, and says how many of each row to keep."""
    rows, restore = (shaper or ScoreFlattener())(score)
    best = rows.topk(max(count(rows.shape[-1]), 0)).indices
    return restore(torch.zeros_like(rows, dtype=torch.bool).scatter_(-1, best, True))


def _left(count: Tensor | int, removed: Tensor | float) -> int:
    return int((1 - torch.as_tensor(removed)) * count)


def make_mask_topk_sparsity(
    score: Tensor, sparsity: Tensor, score_shaper: ScoreShaper | None = None
) -> Tensor:
    return _highest(score, score_shaper, lambda length: _left(length, sparsity))


def make_mask_drop_minimum(
    score: Tensor, mask: Tensor, drop_fraction: Tensor, score_shaper: ScoreShaper | None = None
) -> tuple[Tensor, Tensor]:
    """The mask without its lowest scores, and how many it then keeps in each group."""
    groups = math.prod((score_shaper or ScoreFlattener())(score)[0].shape[:-1])
    kept = _left(mask.sum() / groups, drop_fraction)
    return _highest(score, score_shaper, lambda _: kept), torch.tensor(kept)


def make_mask_grow_maximum(
    score: Tensor,
    mask: Tensor,
    sparsity: Tensor,
    mask_nonzero: Tensor | None = None,
    score_shaper: ScoreShaper | None = None,
) -> Tensor:
    """The mask with enough of the highest scores outside it to come down to `sparsity`."""
    kept = int(mask.sum() if mask_nonzero is None else mask_nonzero)
    outside = score.masked_fill(mask, -math.inf)
    return mask | _highest(outside, score_shaper, lambda length: _left(length, sparsity) - kept)


def _random(weight: Tensor, sparsity: Tensor, shaper: ScoreShaper | None) -> Tensor:
    """Each mask has a generator of its own, so that a seed gives the vendor's masks."""
    generator = torch.Generator().manual_seed(int(torch.randint(2**63 - 1, (1,))))
    score = torch.empty_like(weight).uniform_(generator=generator)
    return make_mask_topk_sparsity(score, sparsity, shaper)


def _checkerboard(weight: Tensor, sparsity: Tensor, _shaper: ScoreShaper | None) -> Tensor:
    """Evenly spaced weights, with each row shifted against the one above it."""
    density, slack, width = 1 - float(sparsity), 1e-5, weight.shape[-1]
    if not density:
        return torch.zeros_like(weight, dtype=torch.bool)
    period = width + math.ceil(width / density + slack) - 1
    pattern = (torch.arange(period + 1) * density + slack).floor().diff() > 0
    shifts = torch.arange(weight.numel() // width)[:, None] * math.floor(1 / density - slack)
    return pattern[(shifts + torch.arange(width)) % period].reshape(weight.shape)


# Each takes a weight, a sparsity and a shaper.
_FIRST_MASKS: dict[str, Callable[[Tensor, Tensor, ScoreShaper | None], Tensor]] = {
    "random": _random,
    "topk": lambda w, sparsity, by: make_mask_topk_sparsity(w.abs(), sparsity, by),
    "from_zeros": lambda w, _sparsity, _by: w != 0,
    "checkerboard": _checkerboard,
}


def first_mask_method(init_method: Any) -> Callable[[Tensor, Tensor, ScoreShaper | None], Tensor]:
    if callable(init_method):
        return lambda weight, sparsity, shaper: init_method(
            weight, sparsity=sparsity, score_shaper=shaper, device=None
        )
    if not (isinstance(init_method, str) and init_method in _FIRST_MASKS):
        raise InputError(
            f"init_method is a function or one of {', '.join(_FIRST_MASKS)}, not {init_method!r}"
        )
    return _FIRST_MASKS[init_method]
