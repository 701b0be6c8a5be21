"""Reads and writes of tensors and their views, as nodes."""

import dataclasses
from collections.abc import Mapping
from weakref import WeakKeyDictionary

import numpy as np
from torch import Tensor, nn

from waferlab.firmware.errors import InputError
from waferlab.firmware.graph.capture.tensors import Geometry, Storage, Traced, graph_type
from waferlab.firmware.graph.nodes import DType, Input, Node, Role, Shape, ancestry
from waferlab.firmware.graph.simplifier import Simplifier
from waferlab.firmware.graph.terms import Term
from waferlab.firmware.graph.windows import overwritten

# Of every trace, since a module may keep a tensor that it made in one, such as RoPE's table
_REALS: WeakKeyDictionary[Node, Tensor] = WeakKeyDictionary()


class Memory:
    """A real tensor becomes an input by its identity, when it is first read."""

    def __init__(self, builder: Simplifier, names: Mapping[Tensor, str]) -> None:
        self.builder = builder
        self.reals: dict[Tensor, Input] = {}
        self.changed: dict[Storage, None] = {}  # real ones that are still to be written back
        self._names = names
        self._inputs: dict[str, Input] = {}
        self._storages: dict[Tensor, Storage] = {}
        self._first = builder.input("", (), Role.STATE).serial

    def input(self, name: str, shape: Shape, role: Role, dtype: DType) -> Input:
        free, count = name, 1
        while free in self._inputs:
            count += 1
            free = f"{name} {count}"
        self._inputs[free] = self.builder.input(free, shape, role, dtype)
        return self._inputs[free]

    def input_of(self, real: Tensor) -> Input:
        if real not in self.reals:
            role = Role.WEIGHT if is_weight(real) else Role.STATE
            base = Geometry.of(real).in_reals()
            name = self._names.get(real, f"({role})")
            self.reals[real] = self.input(name, base.shape, role, graph_type(base.dtype))
            _REALS[self.reals[real]] = real
        return self.reals[real]

    def storage(self, tensor: Tensor) -> Storage:
        if isinstance(tensor, Traced):
            real = tensor.held_in.real
            return tensor.held_in if real is None else self.storage(real)
        if tensor not in self._storages:
            self._storages[tensor] = Storage(Geometry.of(tensor).dense(), real=tensor)
        return self._storages[tensor]

    def geometry(self, tensor: Tensor) -> Geometry:
        return Geometry.of(tensor) if isinstance(tensor, Traced) else self.storage(tensor).base

    def whole(self, storage: Storage) -> Term:
        if storage.node is None:
            assert storage.real is not None
            storage.node = self.input_of(storage.real)
        elif storage.node.serial < self._first:
            storage.node = self._adopted(storage.node)
        return Term(self.builder, storage.node)

    def read(self, tensor: Tensor) -> Term | None:
        """An empty tensor has no node."""
        storage, view = self.storage(tensor), self.geometry(tensor).in_reals()
        if not view.size:
            return None
        base, whole = storage.base.in_reals(), self.whole(storage)
        if view == base:
            return whole
        stored = whole.permute(*base.order).node
        return whole.of(self.builder.view(stored, view.shape, view.strides, view.offset))

    def write(self, tensor: Tensor, values: Term) -> None:
        storage, view = self.storage(tensor), self.geometry(tensor).in_reals()
        base = storage.base.in_reals()
        if view != base:
            if any(size > 1 and not step for size, step in zip(*view[:2], strict=True)):
                raise InputError("it writes to a tensor whose elements share their memory")
            stored = self.whole(storage).permute(*base.order)
            flat = overwritten(stored.reshape(-1), values, view.strides, view.offset)
            values = flat.reshape(*stored.shape).permute(*np.argsort(base.order).tolist())
        storage.node = values.node
        if storage.real is not None:
            self.changed[storage] = None

    def _adopted(self, old: Node) -> Node:
        """An earlier trace's node, made again from this trace's inputs."""
        new: dict[Node, Node] = {}
        for node in ancestry([old]):
            if not isinstance(node, Input):
                operands = tuple(new[each] for each in node.operands)
                new[node] = self.builder.made(dataclasses.replace(node, operands=operands))
            elif node in _REALS:
                new[node] = self.input_of(_REALS[node])
            else:
                raise InputError(
                    "it uses a tensor that another traced step made from its batch. Keep such a "
                    "value in a buffer, and update that in place"
                )
        return new[old]


def is_weight(real: Tensor) -> bool:
    return isinstance(real, nn.Parameter) or real.requires_grad
