"""Which layer and which line of the user's program an operation belongs to."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import FrameType

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook

from waferlab.firmware.graph.nodes import Origin

_LIBRARIES = {"torch", "waferlab", "cerebras", "contextlib"}


def is_users(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__", "").partition(".")[0] not in _LIBRARIES


def users_place() -> str:
    frame = inspect.currentframe()
    while frame and not is_users(frame):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else ""


def attributes(module: nn.Module) -> Iterator[tuple[dict[str, Tensor], str, Tensor]]:
    """The module's own tensors, each with the table that holds it and its name there."""
    for table in (module._parameters, module._buffers, vars(module)):
        for name, value in list(table.items()):
            if isinstance(value, Tensor):
                yield table, name, value  # type: ignore[misc]


class Origins:
    """The first model's parts have their dotted names. Any other's begin with its class."""

    def __init__(self, models: Sequence[nn.Module]) -> None:
        self.layers: dict[nn.Module, str] = {}
        self.tensors: dict[Tensor, str] = {}
        self._running: list[str] = []
        self._forward: dict[int, Origin] = {}  # by autograd's sequence number
        for model in models:
            self._name(model, type(model).__name__ if self.layers else "")

    def _name(self, model: nn.Module, prefix: str) -> None:
        for layer, module in model.named_modules(prefix=prefix):
            self.layers.setdefault(module, layer)
            for _, name, tensor in attributes(module):
                self.tensors.setdefault(tensor, f"{layer}.{name}".lstrip("."))

    @contextmanager
    def watching(self) -> Iterator[None]:
        def enter(module: nn.Module, _: object) -> None:
            if module not in self.layers:
                inside = self._running[-1] if self._running else ""
                self._name(module, f"{inside}.{type(module).__name__}".lstrip("."))
            self._running.append(self.layers[module])

        def leave(*_: object) -> None:
            self._running.pop()

        with (
            register_module_forward_pre_hook(enter),
            register_module_forward_hook(leave, always_call=True),
        ):
            yield

    def now(self, operation: str) -> Origin:
        node = torch._C._current_autograd_node()
        layer = self._running[-1] if self._running else ""
        if node is not None:
            forward = self._forward.get(node._sequence_nr(), Origin())
            # Gradients are enabled again only while a checkpoint repeats its forward pass
            if not torch.is_grad_enabled():
                return Origin(forward.layer, True, operation, forward.place or users_place())
            layer = layer or forward.layer
        origin = Origin(layer, node is not None, operation, users_place())
        self._forward.setdefault(torch._C._autograd._get_sequence_nr() - 1, origin)
        return origin
