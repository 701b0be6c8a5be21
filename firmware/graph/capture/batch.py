"""The tensors among a step's arguments, which may be others in each step."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from waferlab.firmware.graph.capture.replay import Pending, Replay, Values
from waferlab.firmware.graph.capture.tensors import Geometry, Storage, Traced, graph_type
from waferlab.firmware.graph.nodes import Input, Role


def is_fed(leaf: Any) -> bool:
    return isinstance(leaf, Tensor) and not isinstance(leaf, nn.Parameter)


class Batch:
    def __init__(self, replay: Replay) -> None:
        self.inputs: list[Input | None] = []  # an empty tensor has none
        self._stand_ins: list[Traced] = []
        self._replay = replay

    def stand_in(self, tensor: Tensor) -> Tensor:
        """The first tensor's first axis counts the samples. One of another length is STATE."""
        if not is_fed(tensor):
            return tensor
        storage = Storage(Geometry.of(tensor).dense())
        base, node = storage.base.in_reals(), None
        if base.size:
            samples = next((x.shape[:1] for x in self.inputs if x and x.role is Role.DATA), None)
            role = Role.DATA if tensor.dim() and samples in (None, base.shape[:1]) else Role.STATE
            name, dtype = f"(argument {len(self.inputs)})", graph_type(base.dtype)
            storage.node = node = self._replay.memory.input(name, base.shape, role, dtype)
        self.inputs.append(node)
        self._stand_ins.append(Traced(storage, storage.base))
        return self._stand_ins[-1].requires_grad_(tensor.requires_grad)

    def write_back(self) -> None:
        """Records what the step has written into its arguments, and their gradients."""
        for place, (node, traced) in enumerate(zip(self.inputs, self._stand_ins, strict=True)):
            storage = traced.held_in
            if storage.node is not node or storage.on_host:
                self._record(_overwrite, place, Traced(storage, storage.base))
            if traced.is_leaf and traced.grad is not None:
                self._record(_add_gradient, place, traced.grad)

    def _record(self, give: Callable[..., object], place: int, tensor: Tensor) -> None:
        pending = self._replay.pending(tensor)
        self._replay.after.append(functools.partial(_give, give, place, pending))


def _give(give: Callable[..., object], place: int, pending: Pending, values: Values) -> None:
    give(values.batch[place], pending.fetch(values))


def _add_gradient(tensor: Tensor, gradient: Tensor) -> None:
    """It may be the step itself that asked for this gradient."""
    torch.autograd.backward(tensor.requires_grad_(), gradient)


def _overwrite(tensor: Tensor, new: Tensor) -> None:
    tensor.detach().copy_(new)
