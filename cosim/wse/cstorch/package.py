"""The modules of `cerebras.pytorch`, and the names in each."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module
from types import ModuleType
from typing import Any

import torch

from waferlab.cosim.wse.cstorch import (
    backend,
    checkpoints,
    closures,
    distributed,
    earlier,
    executor,
    loaders,
    metrics,
    models,
    optim,
    precision,
    scaler,
    sparse,
    tensors,
    tracing,
)
from waferlab.cosim.wse.cstorch.flags import backends
from waferlab.cosim.wse.cstorch.progress import stop_bars


def _names(module: ModuleType, names: str) -> dict[str, Any]:
    return {name: getattr(module, name) for name in names.split()}


def _public(module: ModuleType) -> dict[str, Any]:
    return {name: each for name, each in vars(module).items() if not name.startswith("_")}


def _whole(name: str, package: ModuleType) -> Iterator[tuple[str, dict[str, Any]]]:
    yield name, _public(package)
    for each in pkgutil.iter_modules(package.__path__):
        yield f"{name}.{each.name}", _public(import_module(f"{package.__name__}.{each.name}"))


def _summary_writer(*arguments: Any, base_step: int = 1, **keywords: Any) -> Any:
    writer = import_module("torch.utils.tensorboard").SummaryWriter(*arguments, **keywords)
    writer.base_step = base_step
    return writer


_BACKEND = _names(backend, "backend current_backend current_torch_device use_cs")
_CLOSURES = _names(closures, "step_closure checkpoint_closure")
_LOADERS = _names(loaders, "DataLoader RestartableDataLoader SyntheticDataset")
_DATA = _LOADERS | _names(executor, "DataExecutor compute_num_steps")

MODULES: dict[str, dict[str, Any]] = {
    "": _BACKEND
    | _CLOSURES
    | _names(models, "compile")
    | _names(tracing, "trace")
    | _names(executor, "current_executor")
    | _names(checkpoints, "save load")
    | _names(tensors, "full full_like ones ones_like zeros zeros_like")
    | _names(tensors, "from_numpy to_numpy make_constant")
    | _names(earlier, "summarize_scalar")
    | {"backends": backends, "__version__": "2.10.0"},
    ".amp": _names(scaler, "GradScaler optimizer_step")
    | _names(precision, "autocast enable_mixed_precision mixed_precision get_floating_point_dtype")
    | _names(precision, "set_half_dtype get_half_dtype get_half_dtype_str")
    | _names(earlier, "use_bfloat16"),
    ".backend": _BACKEND | _names(backend, "Backend"),
    ".distributed": _names(distributed, "ClusterConfig num_tasks num_streamers num_receivers")
    | _names(distributed, "get_ordinal get_streaming_rank get_streaming_batch_size")
    | _names(distributed, "is_master_ordinal is_streamer is_receiver"),
    ".metrics": _names(metrics, "Metric AccuracyMetric MeanMetric PerplexityMetric"),
    ".nn": {name: getattr(torch.nn, name) for name in torch.nn.modules.loss.__all__},
    ".nn.functional": {"one_hot": torch.nn.functional.one_hot},
    ".utils": _DATA | _names(earlier, "CSConfig"),
    ".utils.data": _DATA,
    ".utils.tensorboard": {"SummaryWriter": _summary_writer},
    ".utils.step_closures": _CLOSURES,
    **dict(_whole(".optim", optim)),
    **dict(_whole(".sparse", sparse)),
}
MODULES[".optim"] |= _names(earlier, "configure_optimizer configure_lr_scheduler")


def finish() -> None:
    stop_bars()
    backend.close_backend()
