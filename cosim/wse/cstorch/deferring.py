"""Sends the calls of `torch.optim`'s optimizers and schedulers to MemoryX, as ours go there.

They keep their state in Python's own numbers and branches, which a trace would freeze.
"""

import gc
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

from torch.optim import LBFGS, Optimizer
from torch.optim.lr_scheduler import LRScheduler

from waferlab.cosim.wse.cstorch.stepping import on_memoryx
from waferlab.firmware.errors import InputError


@contextmanager
def deferred_optimizers() -> Iterator[list[Optimizer]]:
    """It gives all that exist. A scheduler binds its optimizer's `step`, so no class will do."""
    found = [each for each in gc.get_objects() if issubclass(type(each), (Optimizer, LRScheduler))]
    with ExitStack() as undo:
        for each in found:
            methods = {"step": on_memoryx(each.step)}
            if isinstance(each, Optimizer):
                methods = {"step": _step(each), "zero_grad": on_memoryx(each.zero_grad)}
            for name, method in methods.items():
                undo.enter_context(patch.object(each, name, method))
        yield [each for each in found if isinstance(each, Optimizer)]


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
