"""PyTorch's tensors as numpy arrays and back. Only the way back has to import PyTorch."""

import sys
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware.errors import InputError


def as_array(tensor: Any) -> tuple[NDArray[Any], str]:
    """The values, and the name of the type that they had."""
    if isinstance(tensor, np.ndarray | np.generic):
        return np.asarray(tensor), tensor.dtype.name
    if not ((torch := sys.modules.get("torch")) and isinstance(tensor, torch.Tensor)):
        kind = type(tensor).__name__
        raise InputError(f"a tensor is made from one of PyTorch or numpy, not from a {kind}")
    exact = tensor.float() if tensor.dtype is torch.bfloat16 else tensor
    return exact.numpy(force=True), str(tensor.dtype).removeprefix("torch.")


def as_torch(array: NDArray[Any], bf16: bool) -> Any:
    try:
        torch = import_module("torch")
    except ModuleNotFoundError:
        raise InputError(
            "to_torch needs PyTorch: pip install 'waferlab[torch]'. A tensor's to_numpy() does not"
        ) from None
    tensor = torch.from_numpy(array)
    return tensor.bfloat16() if bf16 else tensor
