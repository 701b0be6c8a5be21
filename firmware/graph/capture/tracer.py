"""Runs a step once on tensors that hold no data, and notes all that PyTorch does."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, nn
from torch._ops import OpOverload
from torch.nn.modules.batchnorm import _BatchNorm
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from waferlab.firmware.errors import InputError
from waferlab.firmware.graph.capture.batch import Batch
from waferlab.firmware.graph.capture.bounds import Bounds
from waferlab.firmware.graph.capture.gradients import Gradients
from waferlab.firmware.graph.capture.memory import Memory
from waferlab.firmware.graph.capture.origins import Origins, attributes, is_users, users_place
from waferlab.firmware.graph.capture.replay import Replay
from waferlab.firmware.graph.capture.signatures import Arguments, Keywords, operands
from waferlab.firmware.graph.capture.tensors import (
    Traced,
    map_leaves,
)
from waferlab.firmware.graph.capture.trace import Trace, signature
from waferlab.firmware.graph.capture.translation import READS_A_VALUE, Translator
from waferlab.firmware.graph.simplifier import Simplifier

_ACTIVE: ContextVar["Tracer | None"] = ContextVar("tracer", default=None)


def active_tracer() -> "Tracer | None":
    return _ACTIVE.get()


def capture(
    function: Callable[..., Any],
    arguments: Arguments = (),
    keywords: Keywords | None = None,
    models: Sequence[nn.Module] = (),
) -> Trace:
    """Traces one call. The tensors among its arguments are the batch, and no real tensor changes.

    The models give the layers and the weights their names. Their weights may be on the meta device.
    """
    keywords, models = keywords or {}, list(models)
    traced_with = signature(arguments, keywords, models)
    with ExitStack() as undo:
        tracer = Tracer(models, undo)
        arguments, keywords = map_leaves(
            Tensor, tracer.batch.stand_in, (tuple(arguments), dict(keywords))
        )
        with tracer.tracing():
            result = function(*arguments, **keywords)
        tracer.gradients.record()
        tracer.batch.write_back()
        result = tracer.replay.pending(result)
    return Trace(
        replay=tracer.replay,
        bounds=tracer.bounds,
        fed=tracer.batch.inputs,
        result=result,
        models=models,
        traced_with=traced_with,
    )


class Tracer(TorchDispatchMode):
    def __init__(self, models: Sequence[nn.Module], undo: ExitStack) -> None:
        """`undo` gets what puts the real tensors and the models back as they were."""
        super().__init__()  # type: ignore[no-untyped-call]
        self._origins = Origins(models)
        self._memory = Memory(Simplifier(), self._origins.tensors)
        self.replay = Replay(self._memory)
        self.bounds = Bounds()
        self.gradients = Gradients(self.replay, undo)
        self.batch = Batch(self.replay)
        self._translator = Translator(self.replay, self.bounds)
        self._undo = undo
        self._nested = False  # whether a decomposition is running

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # which would import it, for seconds

    def defer(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> None:
        """Calls it in each step's replay, with real tensors. It may update the weights."""
        self.gradients.record()
        self.replay.call(function, arguments, keywords, changes=True)

    def observe(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> None:
        """The same, for a function that changes no tensor."""
        self.gradients.record()
        self.replay.call(function, arguments, keywords, changes=False)

    @contextmanager
    def tracing(self) -> Iterator[None]:
        undo = self._undo
        undo.callback(_ACTIVE.reset, _ACTIVE.set(self))
        undo.enter_context(torch.random.fork_rng(devices=[]))
        torch.default_generator.manual_seed(0)  # it numbers the random operations
        # These would choose fused operations of the CPU, or look at a tensor's values
        undo.callback(torch._C._set_mkldnn_enabled, torch._C._get_mkldnn_enabled())
        torch._C._set_mkldnn_enabled(False)
        undo.enter_context(patch("torch.backends.mha._is_fastpath_enabled", False))
        undo.enter_context(patch("torch.nn.modules.transformer._detect_is_causal_mask", _hint))
        undo.enter_context(patch("torch.distributions.Distribution._validate_args", False))
        undo.enter_context(patch("torch.jit.is_tracing", _asked_by_user))
        undo.enter_context(patch.object(_BatchNorm, "forward", _batch_norm))
        torch.clear_autocast_cache()  # which must hold no tensor from the other side
        undo.callback(torch.clear_autocast_cache)
        kept = [each for module in self._origins.layers for each in attributes(module)]
        stand_ins = {x: self._on_cpu(x) for _, _, x in kept if x.is_meta}
        for table, name, tensor in kept:
            if tensor.is_meta:
                table[name] = stand_ins[tensor]
                undo.callback(table.__setitem__, name, tensor)
        with self._origins.watching(), _Methods(self.gradients), self:
            yield
            for table, name, old in kept:
                new = table.get(name)
                if isinstance(old, Traced) or old.is_meta or new is old:
                    continue
                # One that was not read carries nothing on, and may share a weight's memory
                if new is not None and old in self._memory.reals:
                    table[name] = old
                    _assign_in_place(old, new)

    def _on_cpu(self, meta: Tensor) -> Tensor:
        """Autocast passes over a tensor of the meta device."""
        storage = self._memory.storage(meta)
        stand_in = Traced(storage, storage.base).requires_grad_(meta.requires_grad)
        self.gradients.watch_leaf(stand_in)
        return stand_in

    def __torch_dispatch__(
        self, func: OpOverload, types: Any, args: Arguments = (), kwargs: Keywords | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if self._nested:
            return self._translator.translate(func, args, kwargs, self)
        if func.namespace == "profiler":
            return func(*args, **kwargs)
        origin = self._memory.builder.origin = self._origins.now(str(func.overloadpacket))
        self._nested = True
        try:
            with torch._C.DisableTorchFunction():
                for tensor in operands(Tensor, (args, kwargs)):
                    self.gradients.watch(tensor)
                return self._translator.translate(func, args, kwargs, self)
        except InputError as error:
            within = " in the backward pass" * origin.backward
            what = _PLAIN_NAMES.get(origin.operation, origin.operation)
            raise InputError(f"{origin.place}: cannot trace {what}{within}: {error}") from None
        finally:
            self._nested = False


_PLAIN_NAMES = {"aten._local_scalar_dense": "item(), float() or a test of a tensor"}


class _Methods(TorchFunctionMode):
    """Sees the methods and attributes of tensors that reach no operation."""

    def __init__(self, gradients: Gradients) -> None:
        super().__init__()
        self._gradients = gradients

    def __torch_function__(
        self, func: Any, types: Any, args: Arguments = (), kwargs: Keywords | None = None
    ) -> Any:
        attribute = getattr(func, "__self__", None)
        if func in (Tensor.numpy, Tensor.tolist, Tensor.__array__):
            raise InputError(f"{users_place()}: cannot trace {func.__name__}(): {READS_A_VALUE}")
        if attribute is Tensor.grad:
            self._gradients.watch(args[0])
        elif attribute is Tensor.data and func.__name__ == "__set__":
            _assign_in_place(*args)
            return None
        return func(*args, **kwargs or {})


def _alike(old: Tensor, new: object) -> bool:
    return isinstance(new, Tensor) and (new.shape, new.dtype) == (old.shape, old.dtype)


def _assign_in_place(old: Tensor, new: Tensor) -> None:
    """Since the step runs just once, only a write carries a value into the next step."""
    if not _alike(old, new):
        raise InputError(
            f"{users_place()}: the step replaces a tensor of the shape {list(old.shape)}, "
            "which the model keeps, by one of another shape or type"
        )
    with torch.no_grad():
        old.detach().copy_(new)


def _batch_norm(layer: Any, x: Tensor, usual: Callable[..., Tensor] = _BatchNorm.forward) -> Tensor:
    """Without a momentum, PyTorch would read the count of batches to find each one's share."""
    if layer.momentum is not None or not (layer.training and layer.track_running_stats):
        return usual(layer, x)
    layer._check_input_dim(x)
    running = layer.running_mean, layer.running_var
    mean, variance = map(torch.zeros_like, running)
    y = nn.functional.batch_norm(x, mean, variance, layer.weight, layer.bias, True, 1.0, layer.eps)
    count = layer.num_batches_tracked.add_(1)
    for average, latest in zip(running, (mean, variance), strict=True):
        average.add_((latest - average) / count)
    return y


def _asked_by_user() -> bool:
    """Told that it is traced, a library of models avoids reading values. PyTorch would refuse."""
    return is_users(sys._getframe(1))


def _hint(mask: Tensor | None, is_causal: bool | None = None, size: int | None = None) -> bool:
    return is_causal is True
