"""The tensors of a trace, which have a shape and strides but no data."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.overrides import has_torch_function_unary
from torch.utils._pytree import tree_leaves, tree_map

from waferlab.firmware.errors import InputError
from waferlab.firmware.graph.nodes import Array, DType, Node, Shape, row_major

_HALVES = {torch.float16: DType.F16, torch.bfloat16: DType.BF16}


class Geometry(NamedTuple):
    """Where a tensor's elements lie in its storage, and their type."""

    shape: Shape
    strides: Shape
    offset: int
    dtype: torch.dtype

    @classmethod
    def of(cls, tensor: Tensor) -> Self:
        return cls(tuple(tensor.shape), tensor.stride(), int(tensor.storage_offset()), tensor.dtype)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def order(self) -> list[int]:
        """The axes, with the outermost first."""
        return sorted(range(len(self.shape)), key=lambda axis: -self.strides[axis])

    def dense(self) -> "Geometry":
        """The geometry of a copy: the same strides, unless they leave gaps or overlap."""
        order = [axis for axis in self.order if self.shape[axis] > 1]
        packed = row_major(tuple(self.shape[axis] for axis in order))
        if packed == tuple(self.strides[axis] for axis in order):
            return self._replace(offset=0)
        return self._replace(strides=row_major(self.shape), offset=0)

    def in_reals(self) -> "Geometry":
        """The graph holds a complex number as a last axis of two."""
        if not self.dtype.is_complex:
            return self
        strides = *(2 * each for each in self.strides), 1
        return Geometry((*self.shape, 2), strides, 2 * self.offset, self.dtype.to_real())


@dataclass(eq=False)
class Storage:
    """What a tensor and its views share. A write gives it a new node."""

    base: Geometry
    node: Node | None = None  # in the shape of `base`. None if it is empty, or not yet read
    real: Tensor | None = None  # the tensor that it stands for, from outside the trace
    gradient_of: Tensor | None = None
    on_host: bool = False  # whether its value exists only in the replay


class Traced(Tensor):
    """It claims to be on the CPU, so PyTorch chooses the operations that it would run there."""

    held_in: Storage

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @staticmethod
    def __new__(cls: type["Traced"], storage: Storage, geometry: Geometry) -> "Traced":
        # A view of a weight could not share its version counter if it were an inference tensor
        with torch.inference_mode(False):
            traced = Tensor._make_wrapper_subclass(
                cls, geometry.shape, geometry.strides, geometry.offset, dtype=geometry.dtype
            )
        traced.held_in = storage
        return traced

    def __init__(self, storage: Storage, geometry: Geometry) -> None:
        pass

    @classmethod
    def __torch_dispatch__(cls, *_: Any, **__: Any) -> Any:
        raise InputError(
            "a tensor from a traced step has no value outside it: return it from the step, "
            "or pass it to a step_closure"
        )

    # A trace refuses these two itself, with the user's line
    def tolist(self) -> Any:
        return super().tolist() if has_torch_function_unary(self) else self.__torch_dispatch__()

    def numpy(self, *, force: bool = False) -> Any:
        return super().numpy() if has_torch_function_unary(self) else self.__torch_dispatch__()

    def __repr__(self, *, tensor_contents: Any = None) -> str:  # type: ignore[override]
        return f"traced({list(self.shape)}, dtype={self.dtype})"

    def __format__(self, format_spec: str) -> str:
        return repr(self)


def graph_type(dtype: torch.dtype) -> DType:
    if dtype.is_floating_point and dtype.itemsize == 1:
        raise InputError(f"the type {dtype} is not supported")
    if dtype.is_floating_point or dtype.is_complex:
        return _HALVES.get(dtype, DType.F32)
    return DType.BOOL if dtype is torch.bool else DType.INT


def to_array(tensor: Tensor) -> Array:
    """A copy, which later updates of the tensor leave alone."""
    tensor = tensor.detach()
    reals = torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor
    return reals.to(torch.float32, copy=True, memory_format=torch.contiguous_format).numpy()


def from_array(array: Array, dtype: torch.dtype) -> Tensor:
    tensor = torch.from_numpy(np.array(array, order="C"))
    return (torch.view_as_complex(tensor) if dtype.is_complex else tensor).to(dtype)


def map_leaves(kind: type, function: Callable[[Any], Any], tree: Any) -> Any:
    """A container with no leaf of that kind stays the same object, so a callee can fill it."""

    def has_none(part: Any) -> bool:
        return not any(isinstance(each, kind) for each in tree_leaves(part))

    return tree_map(lambda x: function(x) if isinstance(x, kind) else x, tree, is_leaf=has_none)
