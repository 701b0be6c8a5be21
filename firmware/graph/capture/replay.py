"""The part of a step that runs on real tensors: gradients, what is done with them, and closures."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._ops import OpOverload

from waferlab.firmware.errors import InputError
from waferlab.firmware.graph.capture.memory import Memory, is_weight
from waferlab.firmware.graph.capture.signatures import Arguments, Keywords, operands
from waferlab.firmware.graph.capture.tensors import (
    Geometry,
    Storage,
    Traced,
    from_array,
    map_leaves,
    to_array,
)
from waferlab.firmware.graph.nodes import MAX_INT, Array, DType, Node
from waferlab.firmware.graph.terms import Term


@dataclass
class Values:
    """What one run of the step has given so far."""

    batch: Sequence[Tensor] = ()
    inputs: Mapping[str, Array] = field(default_factory=dict)
    outputs: Mapping[str, Array] = field(default_factory=dict)
    gradients: Mapping[str, Array] = field(default_factory=dict)
    on_host: dict[Storage, Tensor] = field(default_factory=dict)


Action = Callable[[Values], object]


@dataclass(frozen=True)
class Pending:
    """A traced tensor as it is at one point of the program."""

    fetch: Callable[[Values], Tensor]


def fetched(tree: Any, values: Values) -> Any:
    return map_leaves(Pending, lambda each: each.fetch(values), tree)


class Replay:
    """Records actions in the program's order, and names the nodes that they need."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.before: list[Action] = []  # those that precede every read of a real tensor
        self.after: list[Action] = []
        self.outputs: dict[str, Node] = {}
        self.gradients: dict[str, Node] = {}
        self.uses_gradients = False
        self._summing: set[Tensor] = set()  # weights whose gradient nothing has looked at yet
        self.updated = False  # whether the weights may have changed since a gradient was made
        self._unchanged: set[Storage] | None = None  # checked since the last call, if there was one
        self._written: set[Storage] = set()

    def is_on_host(self, storage: Storage) -> bool:
        real = storage.real
        return storage.on_host or (self.updated and real is not None and is_weight(real))

    def pending(self, tree: Any) -> Any:
        self.write_back()
        return map_leaves(Traced, self._pending, tree)

    def call(
        self, function: Callable[..., Any], arguments: Arguments, keywords: Keywords, changes: bool
    ) -> None:
        """`changes` says whether the function may change real tensors."""
        given = self.pending((arguments, keywords))

        def action(values: Values) -> None:
            arguments, keywords = fetched(given, values)
            function(*arguments, **keywords)

        self._summing.clear()
        self._add(action, may_lead=changes and not operands(Pending, given) and not self.outputs)
        if changes and self.after:
            self.updated |= bool(self.gradients)
            self._unchanged = set()

    def operation(
        self,
        operation: OpOverload,
        arguments: Arguments,
        keywords: Keywords,
        results: list[Storage],
    ) -> None:
        given = self.pending((arguments, keywords))

        def action(values: Values) -> None:
            arguments, keywords = fetched(given, values)
            with torch.no_grad():
                made = operands(Tensor, operation(*arguments, **keywords))
            values.on_host.update(zip(results, made, strict=False))

        self._summing.clear()
        self.uses_gradients |= not self.updated
        self.after.append(action)

    def move_to_host(self, storage: Storage) -> None:
        """Before an operation of the replay writes to it."""
        if storage.real is None and not storage.on_host:
            fetch = self._output(self.memory.whole(storage), storage.base.dtype)
            base = storage.base
            self.after.append(lambda now: now.on_host.update({storage: _laid(fetch(now), base)}))
        storage.on_host = True
        self.updated |= storage.real is not None and is_weight(storage.real)

    def write_back(self) -> None:
        for storage in self.memory.changed:
            assert storage.real is not None
            fetch = self._output(self.memory.whole(storage), storage.base.dtype)
            self.after.append(functools.partial(_copy, storage.real, fetch))
            self._written.add(storage)
        self.memory.changed.clear()

    def note_read(self, storage: Storage) -> None:
        """The machine reads a real tensor as it is before the step, so no call may change it."""
        real, checked = storage.real, self._unchanged
        if real is None or checked is None or storage in checked or storage in self._written:
            return
        checked.add(storage)
        name, place = self.memory.input_of(real).name, self.memory.builder.origin.place

        def check(values: Values) -> None:
            given = values.inputs.get(name)
            if given is not None and not np.array_equal(given, to_array(real), equal_nan=True):
                raise InputError(
                    f"{place}: the step reads {name} after a call on the host has changed it. "
                    "Make that call first in the step, or outside it"
                )

        self.after.append(check)

    def set_gradient(self, weight: Tensor, gradient: Tensor | None) -> None:
        given = None if gradient is None else self.pending(gradient)
        self._summing.discard(weight)
        self._add(lambda now: setattr(weight, "grad", fetched(given, now)), may_lead=given is None)

    def add_gradient(self, weight: Tensor, gradient: Term) -> None:
        name = self.memory.input_of(weight).name
        part = gradient.of(gradient.builder.widened(gradient.node))
        if weight in self._summing:
            self.gradients[name] = (part.of(self.gradients[name]) + part).node
        elif name in self.gradients:
            self.after.append(functools.partial(_add, weight, self._output(part, weight.dtype)))
        else:
            self.gradients[name] = part.node
            self._summing.add(weight)

            def fetch(values: Values) -> Tensor:
                return from_array(values.gradients[name], weight.dtype)

            self.after.append(functools.partial(_add, weight, fetch))

    def _add(self, action: Action, may_lead: bool) -> None:
        leads = may_lead and not self.after and not self.memory.reals
        (self.before if leads else self.after).append(action)

    def _pending(self, tensor: Traced) -> Pending:
        storage, view = self.memory.storage(tensor), Geometry.of(tensor)
        if storage.on_host or storage.real is not None:
            return Pending(lambda values: _viewed(storage, view, values))
        if (term := self.memory.read(tensor)) is None:
            return Pending(lambda _: torch.empty(view.shape, dtype=view.dtype))
        return Pending(self._output(term, view.dtype))

    def _output(self, term: Term, dtype: torch.dtype) -> Callable[[Values], Tensor]:
        known = (name for name, node in self.outputs.items() if node is term.node)
        name = next(known, f"output {len(self.outputs)}")
        self.outputs[name] = term.node

        def fetch(values: Values) -> Tensor:
            array = values.outputs[name]
            if term.dtype is DType.INT and np.abs(array).max() >= MAX_INT:
                place = term.node.origin.place
                raise InputError(f"{place}: an integer has reached the limit of {MAX_INT:,}")
            return from_array(array, dtype)

        return fetch


def _viewed(storage: Storage, view: Geometry, values: Values) -> Tensor:
    if storage.real is not None:
        whole = storage.real.detach()
    elif (weight := storage.gradient_of) is not None:
        whole = torch.zeros_like(weight) if weight.grad is None else weight.grad
    else:
        whole = values.on_host[storage]
    if view == storage.base:
        return whole
    whole = _laid(whole, storage.base)
    return whole.as_strided(view.shape, view.strides, whole.storage_offset() + view.offset)


def _laid(tensor: Tensor, base: Geometry) -> Tensor:
    if tensor.stride() == base.strides:
        return tensor
    return tensor.new_empty_strided(base.shape, base.strides).copy_(tensor)


def _copy(real: Tensor, fetch: Callable[[Values], Tensor], values: Values) -> None:
    real.detach().copy_(fetch(values))


def _add(weight: Tensor, fetch: Callable[[Values], Tensor], values: Values) -> None:
    torch.autograd.backward(weight, fetch(values))  # so that the weight's hooks run
