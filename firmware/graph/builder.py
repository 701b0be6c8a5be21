"""Making nodes, with the shapes and types that follow from their operands."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from waferlab.firmware.graph.nodes import (
    Concat,
    Constant,
    DType,
    Function,
    Input,
    Map,
    Matmul,
    Node,
    Origin,
    Reduce,
    Reduction,
    Role,
    Shape,
    View,
    row_major,
)
from waferlab.firmware.graph.reference import rounded

_TYPES = {Function.LESS: DType.BOOL, Function.EQUAL: DType.BOOL, Function.HASH: DType.INT}


class Builder:
    """Each new node gets the present `origin`. No axis is negative, and no tensor is empty."""

    def __init__(self, origin: Origin | None = None) -> None:
        self.origin = origin or Origin()

    def input(self, name: str, shape: Shape, role: Role, dtype: DType = DType.F32) -> Input:
        return Input(name=name, role=role, shape=shape, dtype=dtype, origin=self.origin)

    def made(self, node: Node) -> Node:
        """Every new node but an input passes through here, so a subclass may give another."""
        return node

    def constant(self, value: ArrayLike, dtype: DType = DType.F32) -> Node:
        array = rounded(value, dtype)
        return self.made(Constant(value=array, shape=array.shape, dtype=dtype, origin=self.origin))

    def map(self, function: Function, *operands: Node | float, dtype: DType | None = None) -> Node:
        """The operands are broadcast. By default it has the type of the last that is a node."""
        nodes = [each if isinstance(each, Node) else self.constant(each) for each in operands]
        shape = np.broadcast_shapes(*(each.shape for each in nodes))
        last = [each for each in operands if isinstance(each, Node)][-1]
        node = Map(
            function=function,
            operands=tuple(self.broadcast(each, shape) for each in nodes),
            shape=shape,
            dtype=dtype or _TYPES.get(function, last.dtype),
            origin=self.origin,
        )
        return self.made(node)

    def cast(self, node: Node, dtype: DType) -> Node:
        return node if node.dtype is dtype else self.map(Function.CAST, node, dtype=dtype)

    def view(self, node: Node, shape: Shape, strides: Shape, offset: int = 0) -> Node:
        """The strides count the elements of `node` in row-major order."""
        while is_reshape(node):
            (node,) = node.operands
        view = View(
            operands=(node,),
            shape=shape,
            strides=tuple(stride * (size > 1) for size, stride in zip(shape, strides, strict=True)),
            offset=offset,
            dtype=node.dtype,
            origin=self.origin,
        )
        return node if shape == node.shape and is_reshape(view) else self.made(view)

    def reshape(self, node: Node, shape: Shape) -> Node:
        assert math.prod(shape) == node.size, (node, shape)
        return self.view(node, shape, row_major(shape))

    def permute(self, node: Node, axes: Sequence[int]) -> Node:
        base, strides, offset = strided(node)
        shape = tuple(node.shape[axis] for axis in axes)
        return self.view(base, shape, tuple(strides[axis] for axis in axes), offset)

    def broadcast(self, node: Node, shape: Shape) -> Node:
        if node.shape == shape:
            return node
        assert np.broadcast_shapes(node.shape, shape) == shape, (node, shape)
        base, strides, offset = strided(node)
        return self.view(base, shape, (0,) * (len(shape) - len(strides)) + strides, offset)

    def slice(self, node: Node, axis: int, start: int, count: int, step: int = 1) -> Node:
        """A negative step flips the axis."""
        base, strides, offset = strided(node)
        shape = _with(node.shape, axis, count)
        stepped = _with(strides, axis, strides[axis] * step)
        return self.view(base, shape, stepped, offset + start * strides[axis])

    def concat(self, nodes: Sequence[Node], axis: int) -> Node:
        if len(nodes) == 1:
            return nodes[0]
        assert len({(_with(each.shape, axis, 0), each.dtype) for each in nodes}) == 1, nodes
        shape = _with(nodes[0].shape, axis, sum(each.shape[axis] for each in nodes))
        joined = Concat(
            operands=tuple(nodes), axis=axis, shape=shape, dtype=nodes[0].dtype, origin=self.origin
        )
        return self.made(joined)

    def reduce(
        self, reduction: Reduction, node: Node, axes: Sequence[int], dtype: DType | None = None
    ) -> Node:
        if not (kept := tuple(sorted(axis for axis in axes if node.shape[axis] > 1))):
            return self.cast(node, dtype or node.dtype)
        reduced = Reduce(
            reduction=reduction,
            operands=(node,),
            axes=kept,
            shape=tuple(1 if axis in kept else size for axis, size in enumerate(node.shape)),
            dtype=dtype or node.dtype,
            origin=self.origin,
        )
        return self.made(reduced)

    def matmul(self, left: Node, right: Node, dtype: DType | None = None) -> Node:
        """Of two matrices, or of two equal stacks of them."""
        if len(left.shape) == 2:
            stacks = (self.reshape(each, (1, *each.shape)) for each in (left, right))
            product = self.matmul(next(stacks), next(stacks), dtype)
            return self.reshape(product, product.shape[1:])
        groups, rows, depth = left.shape
        assert (right.shape[:2], right.dtype) == ((groups, depth), left.dtype), (left, right)
        shape = groups, rows, right.shape[2]
        dtype = dtype or left.dtype
        return self.made(
            Matmul(operands=(left, right), shape=shape, dtype=dtype, origin=self.origin)
        )


def strided(node: Node) -> tuple[Node, Shape, int]:
    """The node as (base, strides, offset). An axis of one element has the stride 0."""
    if isinstance(node, View):
        return node.operands[0], node.strides, node.offset
    return node, _as_it_lies(node.shape), 0


def is_reshape(node: Node) -> bool:
    """Whether it is a view that has all its operand's elements, in their order."""
    if not (isinstance(node, View) and node.size == node.operands[0].size):
        return False
    return node.strides == _as_it_lies(node.shape)


def _as_it_lies(shape: Shape) -> Shape:
    return tuple(stride * (size > 1) for size, stride in zip(shape, row_major(shape), strict=True))


def _with(values: Shape, axis: int, value: int) -> Shape:
    return (*values[:axis], value, *values[axis + 1 :])
