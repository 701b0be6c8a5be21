"""A step's loss, for the progress bar and the report: whatever `backward` was called on."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from waferlab.cosim.wse.cstorch.nests import tensors_in

UNSCALED = "unscaled"  # the attribute in which a scaled loss keeps the true one


class Losses(TorchFunctionMode):
    def __init__(self) -> None:
        self.found: list[Tensor] = []

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if func not in (Tensor.backward, torch.autograd.backward):
            return func(*args, **kwargs or {})
        roots = (getattr(each, UNSCALED, each) for each in tensors_in(args[0]))
        self.found += [each.detach().clone() for each in roots if each.numel() == 1]
        # A backward pass takes its types from the forward pass, and is not to be cast again.
        with torch.autocast("cpu", enabled=False):
            return func(*args, **kwargs or {})


def total(losses: Sequence[Tensor]) -> float | None:
    return sum(each.item() for each in losses) if losses else None
