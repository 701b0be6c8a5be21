"""`cstorch.compile`, which ties a model to a back end."""

from collections.abc import Callable
from functools import partial
from inspect import ismethod
from types import MethodType
from typing import Any

import torch
from torch.nn import Module

from waferlab.cosim.wse.cstorch import backend as backends
from waferlab.cosim.wse.cstorch.backend import Backend
from waferlab.cosim.wse.cstorch.nests import tensors_in
from waferlab.cosim.wse.cstorch.stepping import is_tracing
from waferlab.cosim.wse.cstorch.tracing import trace
from waferlab.firmware.errors import InputError


class CompiledModel:
    """It has the model's attributes. If its back end is CSX, it never computes on the host."""

    def __init__(self, model: Module, backend: Backend) -> None:
        self._model, self._backend = model, backend
        self._alone = trace(self._infer)
        self.device = backend.torch_device

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._compute("__call__", *arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        found = getattr(self._model, name)
        return partial(self._call_method, name) if ismethod(found) else found

    def _call_method(self, name: str, /, *arguments: Any, **keywords: Any) -> Any:
        is_own = name == "forward" or not hasattr(Module, name)
        if is_own and [*tensors_in((arguments, keywords))]:
            return self._compute(name, *arguments, **keywords)
        result = getattr(self._model, name)(*arguments, **keywords)
        return self if result is self._model else result

    def _compute(self, name: str, /, *arguments: Any, **keywords: Any) -> Any:
        if self._backend is not backends.current_backend():
            raise InputError("the model was compiled for an earlier back end: compile it again")
        if self._backend.is_cpu or is_tracing():
            return getattr(self._model, name)(*arguments, **keywords)
        if self._model.training and torch.is_grad_enabled():
            raise InputError(
                "a CSX back end trains a model only inside a function that has @cstorch.trace. "
                "For its outputs alone, call model.eval() or use torch.no_grad()"
            )
        with torch.no_grad():
            return self._alone(name, *arguments, **keywords)

    def _infer(self, name: str, /, *arguments: Any, **keywords: Any) -> Any:
        method: Callable[..., Any] = getattr(self._model, name)
        return method(*arguments, **keywords)


def apply(module: Module, f: Any) -> Any:
    """Scripts give `apply` a sparsity, which is no function but has an `apply` of its own.

    It must have this name, by which a pickled model finds its class's method again.
    """
    return type(module).apply(module, f) if callable(f) else f.apply(module)


def compile(model: Module, backend: Backend | str | None = None) -> CompiledModel:
    """With no back end it takes the present one, or else the CPU."""
    if not isinstance(model, Module):
        raise InputError(f"cstorch.compile takes a torch.nn.Module, not a {type(model).__name__}")
    present = backends.current_backend(raise_exception=False)
    if not isinstance(backend, Backend):
        is_meant = present and str(backend).upper() in ("NONE", present.name)
        backend = present if present and is_meant else backends.backend(backend or "CPU")
    if model not in backend.models:
        backend.models.append(model)
        for module in model.modules():
            vars(module)["apply"] = MethodType(apply, module)
    return CompiledModel(model, backend)
