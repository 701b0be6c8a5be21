"""Names that Cerebras's releases before 2.10 had, and that published scripts still use."""

from dataclasses import dataclass
from itertools import accumulate
from types import ModuleType
from typing import Any

import torch

from waferlab.cosim.run import messages
from waferlab.cosim.wse.cstorch import optim, precision
from waferlab.cosim.wse.cstorch.closures import step_closure
from waferlab.cosim.wse.cstorch.distributed import ClusterConfig
from waferlab.cosim.wse.cstorch.executor import current_executor
from waferlab.cosim.wse.cstorch.optim import lr_scheduler
from waferlab.firmware.errors import InputError


@dataclass
class CSConfig(ClusterConfig):
    """An executor takes it as `cs_config`."""

    transfer_processes: int | None = None
    precision_opt_level: int | None = None
    fabric_type_blacklist: object = None
    debug_args: object = None


def use_bfloat16(value: bool) -> None:
    if value:
        precision.set_half_dtype("bfloat16")
    else:
        was_mixed = precision.mixed_precision()
        precision.set_half_dtype("float16")
        precision.enable_mixed_precision(was_mixed)


@step_closure
def summarize_scalar(name: str, value: torch.Tensor | float) -> None:
    executor = current_executor()
    if executor.writer is None:
        messages.warn_once("summaries are dropped, because the DataExecutor has no writer")
        return
    step = getattr(executor.writer, "base_step", 1) + executor.iteration
    executor.writer.add_scalar(name, float(value), step)


def configure_optimizer(optimizer_type: str, params: Any, **settings: Any) -> Any:
    if isinstance(rate := settings.pop("learning_rate", None), int | float):
        settings.setdefault("lr", rate)
    elif rate is not None:
        settings.setdefault("lr", 0.1)  # which its scheduler will replace
    return _named(optim, optimizer_type, optim.Optimizer)(params, **settings)


def configure_lr_scheduler(optimizer: torch.optim.Optimizer, learning_rate: Any) -> Any:
    """From a number, a dict of a "scheduler" and its arguments, or a list of them in turn."""
    if isinstance(learning_rate, int | float):
        return lr_scheduler.ConstantLR(optimizer, learning_rate)
    if isinstance(learning_rate, dict):
        settings = dict(learning_rate)
        kind = _named(lr_scheduler, settings.pop("scheduler", None), lr_scheduler.LRScheduler)
        return kind(optimizer, **settings)
    parts = [configure_lr_scheduler(optimizer, each) for each in learning_rate]
    lengths = [each.total_iters for each in parts[:-1]]
    if None in lengths:
        raise InputError("every scheduler of a list but the last needs total_iters")
    return lr_scheduler.SequentialLR(optimizer, parts, [*accumulate(lengths)])


def _named(module: ModuleType, name: object, base: type) -> Any:
    kinds = {
        key: each
        for key, each in vars(module).items()
        if isinstance(each, type) and issubclass(each, base) and each is not base and key[0] != "_"
    }
    for key, kind in kinds.items():
        if str(name).lower() in (key.lower(), key.removesuffix("LR").lower()):
            return kind
    raise InputError(f"{name!r} is none of {', '.join(kinds)}")
