"""Sends the calls of PyTorch's optimizers, schedulers and loss scaler to MemoryX, as ours go.

They keep their state in Python's own numbers and branches, which a trace would freeze.
"""

import gc
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch.optim import LBFGS, Optimizer
from torch.optim.lr_scheduler import LRScheduler

from waferlab.cosim.wse.cstorch.losses import UNSCALED
from waferlab.cosim.wse.cstorch.stepping import on_memoryx
from waferlab.firmware.errors import InputError


@contextmanager
def deferred_optimizers() -> Iterator[list[Optimizer]]:
    """It gives all that exist. A scheduler binds its optimizer's `step`, so no class will do."""
    kinds = Optimizer, LRScheduler, torch.GradScaler
    found = [each for each in gc.get_objects() if issubclass(type(each), kinds)]
    with ExitStack() as undo:
        for each in found:
            methods = {"step": on_memoryx(each.step)}
            if isinstance(each, Optimizer):
                methods = {"step": _step(each), "zero_grad": on_memoryx(each.zero_grad)}
            elif isinstance(each, torch.GradScaler):
                methods = _scaler_methods(each)
            for name, method in methods.items():
                undo.enter_context(patch.object(each, name, method))
        yield [each for each in found if isinstance(each, Optimizer)]


def _scaler_methods(scaler: torch.GradScaler) -> dict[str, Callable[..., Any]]:
    if not scaler.is_enabled():
        return {}
    multiplied = scaler.scale
    multiplied(torch.ones(()))  # which makes the tensor of its scale

    def scale(loss: Any) -> Any:
        scaled = multiplied(loss)
        if isinstance(loss, torch.Tensor):
            vars(scaled)[UNSCALED] = loss
        return scaled

    deferred = {name: on_memoryx(getattr(scaler, name)) for name in ("unscale_", "step", "update")}
    return {"scale": scale, **deferred}


def _step(optimizer: Optimizer) -> Callable[..., Any]:
    update = on_memoryx(optimizer.step)

    def step(closure: Any = None, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(optimizer, LBFGS):
            raise InputError("LBFGS runs the model as often as it sees fit, so it cannot be traced")
        if closure is not None and not callable(closure):
            return update(closure, *arguments, **keywords)
        loss = closure() if closure else None  # it runs the model, which is the wafers' work
        update(**keywords)
        return loss

    return step
