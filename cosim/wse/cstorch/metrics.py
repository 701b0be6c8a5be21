"""Figures that add up over the steps of an evaluation. Their sums are part of the traced step."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor


class Metric(torch.nn.Module, ABC):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        self.reset()

    @abstractmethod
    def reset(self) -> None: ...

    @abstractmethod
    def update(self, *arguments: Any, **keywords: Any) -> None: ...

    @abstractmethod
    def compute(self) -> Any: ...

    def register_state(self, name: str, tensor: Tensor, persistent: bool = False) -> None:
        """A state that exists is overwritten in place, since a traced step may hold it."""
        if hasattr(self, name):
            self.get_buffer(name).copy_(tensor)
        else:
            self.register_buffer(name, tensor, persistent)

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        self.update(*arguments, **keywords)
        return self.compute()

    def __float__(self) -> float:
        return float(self.compute())


class _Ratio(Metric):
    total: Tensor
    count: Tensor

    def reset(self) -> None:
        self.register_state("total", torch.zeros(()))
        self.register_state("count", torch.zeros(()))

    def compute(self) -> Tensor:
        return self.total / self.count

    def _add(self, amounts: Tensor, count: Tensor | float) -> None:
        self.total.add_(amounts.detach().float().sum())
        self.count.add_(count)


class AccuracyMetric(_Ratio):
    def update(
        self,
        labels: Tensor,
        predictions: Tensor,
        weights: Tensor | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        hits = (labels == predictions.reshape(labels.shape)).float()
        self._add(hits if weights is None else hits * weights, _counted(labels, weights))


class PerplexityMetric(_Ratio):
    """`loss` is the sum over the tokens, not their mean."""

    def update(
        self,
        labels: Tensor,
        loss: Tensor,
        weights: Tensor | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        self._add(loss, _counted(labels, weights))

    def compute(self) -> Tensor:
        return super().compute().exp()


class MeanMetric(_Ratio):
    def update(
        self, value: Tensor | float, weight: Tensor | float = 1.0, dtype: torch.dtype | None = None
    ) -> None:
        values = torch.as_tensor(value)
        self._add(values * weight, (torch.ones_like(values, dtype=torch.float32) * weight).sum())


def _counted(labels: Tensor, weights: Tensor | None) -> Tensor | int:
    return labels.numel() if weights is None else (weights > 0).float().sum()
