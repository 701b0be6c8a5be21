"""The vendor's ways to make a tensor. They save a real cluster memory, and are plain here."""

from collections.abc import Sequence
from typing import Any

import ml_dtypes
import torch
from numpy.typing import NDArray
from torch import Tensor, dtype


def full(shape: Sequence[int], value: float, dtype: dtype | None = None) -> Tensor:
    return torch.full(shape, value, dtype=dtype)


def full_like(other: Tensor, value: float, dtype: dtype | None = None) -> Tensor:
    return torch.full_like(other, value, dtype=dtype)


def ones(shape: Sequence[int], dtype: dtype | None = None) -> Tensor:
    return torch.ones(shape, dtype=dtype)


def ones_like(other: Tensor, dtype: dtype | None = None) -> Tensor:
    return torch.ones_like(other, dtype=dtype)


def zeros(shape: Sequence[int], dtype: dtype | None = None) -> Tensor:
    return torch.zeros(shape, dtype=dtype)


def zeros_like(other: Tensor, dtype: dtype | None = None) -> Tensor:
    return torch.zeros_like(other, dtype=dtype)


def make_constant(tensor: Tensor) -> Tensor:
    return tensor


def to_numpy(tensor: Tensor) -> NDArray[Any]:
    if tensor.dtype is torch.bfloat16:
        return tensor.float().numpy(force=True).astype(ml_dtypes.bfloat16)
    return tensor.numpy(force=True)


def from_numpy(array: NDArray[Any]) -> Tensor:
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view("int16")).view(torch.bfloat16)
    return torch.from_numpy(array)
