"""A builder that shares equal nodes, and leaves out work that changes nothing."""

import dataclasses

import numpy as np

from waferlab.firmware.graph.builder import Builder, is_reshape
from waferlab.firmware.graph.nodes import (
    Array,
    Concat,
    Constant,
    DType,
    Function,
    Map,
    Matmul,
    Node,
    Reduce,
    Shape,
    View,
)
from waferlab.firmware.graph.reference import evaluate

# For each function, the operand that may be neutral and the value that makes it so
_NEUTRAL = {
    Function.ADD: ((0, 0), (1, 0)),
    Function.SUB: ((1, 0),),
    Function.MUL: ((0, 1), (1, 1)),
    Function.DIV: ((1, 1),),
}


class Simplifier(Builder):
    """The two passes share nothing, so what a program recomputes to save memory is recomputed."""

    def __init__(self) -> None:
        super().__init__()
        self._known: dict[tuple[object, ...], Node] = {}

    def made(self, node: Node) -> Node:
        fields = [
            value.tobytes() if isinstance(value, np.ndarray) else value
            for name, value in vars(node).items()
            if name not in ("origin", "serial")
        ]
        return self._known.setdefault((type(node), node.origin.backward, *fields), node)

    def map(self, function: Function, *operands: Node | float, dtype: DType | None = None) -> Node:
        """Along an axis on which no operand varies, the function is worked out just once."""
        nodes = [each if isinstance(each, Node) else self.constant(each) for each in operands]
        shape = np.broadcast_shapes(*(each.shape for each in nodes))
        small = [self.compact(each) for each in nodes]
        return self.broadcast(self._map(function, small, dtype), shape)

    def _map(self, function: Function, nodes: list[Node], dtype: DType | None) -> Node:
        numbers = [number(each) for each in nodes]
        for place, neutral in _NEUTRAL.get(function, ()):
            if dtype and numbers[place] == neutral:
                return self.cast(nodes[1 - place], dtype)
        if dtype and numbers[0] is not None:
            if function is Function.CAST:
                return self.constant(numbers[0], dtype)
            if function is Function.WHERE:
                return self.cast(nodes[1 if numbers[0] else 2], dtype)
        return super().map(function, *nodes, dtype=dtype)

    def compact(self, node: Node) -> Node:
        """The node with one element along each axis on which it is broadcast."""
        if not isinstance(node, View):
            return node
        axes = zip(node.shape, node.strides, strict=True)
        shape = tuple(size if stride else 1 for size, stride in axes)
        if shape == node.shape:
            return node
        return self.view(node.operands[0], shape, node.strides, node.offset)

    def view(self, node: Node, shape: Shape, strides: Shape, offset: int = 0) -> Node:
        """A view of a view becomes one view, if strides can say it."""
        while isinstance(node, View):
            if not is_reshape(node):
                if not (composed := _composed(node, shape, strides, offset)):
                    break
                strides, offset = composed
            (node,) = node.operands
        return super().view(node, shape, strides, offset)

    def narrowed(self, node: Node, dtype: DType) -> Node:
        """A cast, which the node that does the arithmetic makes itself."""
        if isinstance(node, View):
            return self._again(node, dtype, self.narrowed(node.operands[0], dtype))
        if isinstance(node, Map | Matmul | Reduce):
            return self._again(node, dtype, *node.operands)
        return self.cast(node, dtype)

    def widened(self, node: Node) -> Node:
        """The node in f32, with its last sums never rounded to a half."""
        match node:
            case Map(function=Function.CAST) if node.operands[0].dtype.is_half:
                return self.widened(node.operands[0])
            case View() | Concat() | Map(function=Function.ADD):
                wide = [self.widened(each) if _is_rounded(each) else each for each in node.operands]
                return self._again(node, DType.F32, *wide)
            case Matmul() | Reduce():
                return self._again(node, DType.F32, *node.operands)
        return self.cast(node, DType.F32)

    def _again(self, node: Node, dtype: DType, *operands: Node) -> Node:
        if (dtype, operands) == (node.dtype, node.operands):
            return node
        if isinstance(node, View | Concat):
            operands = tuple(self.cast(each, dtype) for each in operands)
        return self.made(dataclasses.replace(node, dtype=dtype, operands=operands))


def literal(node: Node) -> Array | None:
    """The value of a constant, or of views of one."""
    return evaluate([node], {})[0] if isinstance(_viewed(node), Constant) else None


def number(node: Node) -> float | None:
    """The value of a constant that has one element, or of a broadcast of one."""
    base = _viewed(node)
    return base.value.item() if isinstance(base, Constant) and base.size == 1 else None


def _viewed(node: Node) -> Node:
    while isinstance(node, View):
        (node,) = node.operands
    return node


def _is_rounded(node: Node) -> bool:
    base = _viewed(node)
    return base.dtype.is_half or (isinstance(base, Map) and base.function is Function.CAST)


def _composed(inner: View, shape: Shape, strides: Shape, offset: int) -> tuple[Shape, int] | None:
    """The strides and offset, in the inner view's operand, of a view of that view.

    They exist if no axis of the inner view ever carries into the next.
    """
    axes: list[tuple[int, int]] = []  # innermost first, and merged where they run on
    for size, stride in zip(inner.shape[::-1], inner.strides[::-1], strict=True):
        if axes and stride == axes[-1][0] * axes[-1][1]:
            axes[-1] = axes[-1][0] * size, axes[-1][1]
        elif size > 1:
            axes.append((size, stride))
    left = [stride * (size > 1) for size, stride in zip(shape, strides, strict=True)]
    found, start = [0] * len(shape), inner.offset
    for size, stride in axes:
        offset, first = divmod(offset, size)
        digits = [each % size if each > 0 else -(-each % size) for each in left]
        spans = [digit * (count - 1) for digit, count in zip(digits, shape, strict=True)]
        lowest, highest = (first + sum(end(span, 0) for span in spans) for end in (min, max))
        if lowest < 0 or highest >= size:
            return None
        left = [(each - digit) // size for each, digit in zip(left, digits, strict=True)]
        found = [each + digit * stride for each, digit in zip(found, digits, strict=True)]
        start += first * stride
    return tuple(found), start
