"""Whether a step's products are in 16 bits, and in which of the two formats."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import torch

from waferlab.cosim.run import messages
from waferlab.firmware.errors import InputError

_HALVES = {"float16": torch.float16, "bfloat16": torch.bfloat16, "cbfloat16": torch.float16}


@dataclass
class _Precision:
    is_mixed: bool = False
    half: str = "float16"


_chosen = _Precision()


def set_half_dtype(value: str | torch.dtype) -> torch.dtype:
    """Choose the format, and turn mixed precision on for the steps that a cluster runs."""
    name = str(value).removeprefix("torch.")
    if name not in _HALVES:
        raise InputError(f"the half type must be one of {', '.join(_HALVES)}, not {value!r}")
    if name == "cbfloat16":
        messages.warn_once("cbfloat16 runs as float16, which has a smaller range")
    _chosen.half, _chosen.is_mixed = name, True
    return get_half_dtype()


def get_half_dtype() -> torch.dtype:
    return _HALVES[_chosen.half]


def get_half_dtype_str() -> str:
    return _chosen.half


def enable_mixed_precision(enable: bool = True) -> bool:
    _chosen.is_mixed = enable
    return enable


def mixed_precision() -> bool:
    return _chosen.is_mixed


def get_floating_point_dtype(default: torch.dtype = torch.float32) -> torch.dtype:
    return get_half_dtype() if _chosen.is_mixed else default


def autocast(dtype: torch.dtype | None = None) -> AbstractContextManager[object]:
    """PyTorch's rules pick the operations that take 16 bits, on either back end."""
    return torch.autocast("cpu", dtype or get_half_dtype())


def on_wafers() -> AbstractContextManager[object]:
    """What a step is traced in."""
    return autocast() if _chosen.is_mixed else nullcontext()
