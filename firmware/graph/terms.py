"""Nodes with numpy's operators, so that a formula reads as one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from waferlab.firmware.errors import InputError
from waferlab.firmware.graph.nodes import MAX_INT, DType, Function, Node, Reduction, Shape
from waferlab.firmware.graph.simplifier import Simplifier, number

Operand: TypeAlias = "Term | float"
Axes = int | Sequence[int] | None

_WHOLE = {DType.INT, DType.BOOL}
_SELECTING = {Function.WHERE, Function.MAXIMUM, Function.RELU, Function.ABS}
_CLOSED = {Function.ADD, Function.SUB, Function.MUL, Function.NEG, Function.FLOOR, *_SELECTING}


@dataclass(frozen=True, eq=False)
class Term:
    """Arithmetic gives f32, or INT where its result is whole. Axes may be negative."""

    builder: Simplifier
    node: Node

    @property
    def shape(self) -> Shape:
        return self.node.shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return self.node.size

    @property
    def dtype(self) -> DType:
        return self.node.dtype

    @property
    def is_whole(self) -> bool:
        return self.dtype in _WHOLE

    def of(self, node: Node) -> "Term":
        return Term(self.builder, node)

    def lift(self, value: Operand) -> "Term":
        if isinstance(value, Term):
            return value
        if isinstance(value, int):
            small = DType.BOOL if isinstance(value, bool) else DType.INT
            if self.is_whole or abs(value) <= MAX_INT:
                return constant(self.builder, value, small)
        return constant(self.builder, value)

    def arange(self, count: int, start: int = 0) -> "Term":
        return constant(self.builder, np.arange(start, start + count), DType.INT)

    def positions(self, axis: int, start: int = 0) -> "Term":
        """Each element's index along the axis, ready to be broadcast."""
        return self.arange(self.shape[axis], start).along(self.axis(axis), self.rank)

    def full(self, shape: Sequence[int], value: float) -> "Term":
        return constant(self.builder, value, self.dtype).broadcast(shape)

    def apply(self, function: Function, *others: Operand) -> "Term":
        nodes = [self.node, *(self.lift(each).node for each in others)]
        return self.of(self.builder.map(function, *nodes, dtype=_result_type(function, nodes)))

    def to(self, dtype: DType) -> "Term":
        """As PyTorch converts: towards zero for INT, and whether it is not zero for BOOL."""
        if dtype is self.dtype or dtype not in _WHOLE or self.dtype is DType.BOOL:
            return self.of(self.builder.cast(self.node, dtype))
        if (value := number(self.node)) is not None and math.isfinite(value):
            whole = int(value) if dtype is DType.INT else bool(value)
            return constant(self.builder, whole, dtype).broadcast(self.shape)
        if dtype is DType.BOOL:
            return ~~self
        size = abs(self).floored()
        return (self < 0).where(-size, size)

    def floored(self) -> "Term":
        """As an INT."""
        return self.of(self.builder.map(Function.FLOOR, self.node, dtype=DType.INT))

    def __add__(self, other: Operand) -> "Term":
        return self.apply(Function.ADD, other)

    def __sub__(self, other: Operand) -> "Term":
        return self.apply(Function.SUB, other)

    def __rsub__(self, other: float) -> "Term":
        return self.lift(other) - self

    def __mul__(self, other: Operand) -> "Term":
        return self.apply(Function.MUL, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, other: Operand) -> "Term":
        """Many floats are divided by few through reciprocals, since a division is slow."""
        divisor = self.lift(other)
        value = number(divisor.node) if isinstance(other, Term) else other
        many = self.compact().size > divisor.compact().size
        if self.is_whole or not (many or (value and number(self.node) == 1)):
            return self.apply(Function.DIV, divisor)
        if value and 2**-126 <= abs(value) <= 2**126:
            return self * self.lift(1 / value).broadcast(divisor.shape)
        return self * (1 / divisor)

    def __rtruediv__(self, other: float) -> "Term":
        return self.lift(other).apply(Function.DIV, self)

    def __neg__(self) -> "Term":
        if (value := number(self.node)) is not None and self.dtype is not DType.BOOL:
            return self.full(self.shape, -value)
        return self.apply(Function.NEG)

    def __abs__(self) -> "Term":
        return self.apply(Function.ABS)

    def __invert__(self) -> "Term":
        return self.equals(0)

    def __lt__(self, other: Operand) -> "Term":
        return self.apply(Function.LESS, other)

    def __gt__(self, other: Operand) -> "Term":
        return self.lift(other) < self

    def equals(self, other: Operand) -> "Term":
        return self.apply(Function.EQUAL, other)

    def maximum(self, other: Operand) -> "Term":
        return self.apply(Function.MAXIMUM, other)

    def minimum(self, other: Operand) -> "Term":
        return -(-self).maximum(-other)

    def where(self, chosen: Operand, otherwise: Operand) -> "Term":
        """This term is the condition."""
        like = next((each for each in (chosen, otherwise) if isinstance(each, Term)), self)
        return self.apply(Function.WHERE, like.lift(chosen), like.lift(otherwise))

    def exp(self) -> "Term":
        return self.apply(Function.EXP)

    def log(self) -> "Term":
        return self.apply(Function.LOG)

    def __matmul__(self, other: "Term") -> "Term":
        if self.is_whole:
            return (self.to(DType.F32) @ other.to(DType.F32)).floored()
        return self.of(self.builder.matmul(self.node, other.node, DType.F32))

    def axis(self, axis: int) -> int:
        return axis % max(self.rank, 1)

    def axes(self, axes: Axes) -> list[int]:
        """None stands for all of them, and so does an empty list, as in PyTorch."""
        listed = [axes] if isinstance(axes, int) else axes or range(self.rank)
        return sorted(map(self.axis, listed)) if self.rank else []

    def count(self, axes: Axes) -> int:
        return math.prod(self.shape[axis] for axis in self.axes(axes))

    def sum(self, axes: Axes = None) -> "Term":
        """Like every reduction, it keeps its axes."""
        if self.count(axes) == 1:
            return self.to(DType.INT) if self.is_whole else self
        dtype = DType.INT if self.is_whole else DType.F32
        return self.of(self.builder.reduce(Reduction.SUM, self.node, self.axes(axes), dtype))

    def mean(self, axes: Axes = None) -> "Term":
        return self.sum(axes) / float(self.count(axes))

    def max(self, axes: Axes = None) -> "Term":
        return self.of(self.builder.reduce(Reduction.MAX, self.node, self.axes(axes)))

    def reshape(self, *shape: int) -> "Term":
        """One size may be -1."""
        rest = self.size // abs(math.prod(shape))
        sizes = tuple(rest if size < 0 else size for size in shape)
        return self.of(self.builder.reshape(self.node, sizes))

    def along(self, axis: int, rank: int) -> "Term":
        """All its elements on that axis, of a term with that many."""
        return self.reshape(*(self.size if each == axis else 1 for each in range(rank)))

    def unsqueeze(self, axis: int) -> "Term":
        axis %= self.rank + 1
        return self.reshape(*self.shape[:axis], 1, *self.shape[axis:])

    def permute(self, *axes: int) -> "Term":
        return self.of(self.builder.permute(self.node, axes))

    def moved(self, source: int, target: int) -> "Term":
        order = [axis for axis in range(self.rank) if axis != self.axis(source)]
        order.insert(self.axis(target), self.axis(source))
        return self.permute(*order)

    @property
    def transposed(self) -> "Term":
        return self.moved(-1, -2)

    def broadcast(self, shape: Sequence[int]) -> "Term":
        return self.of(self.builder.broadcast(self.node, tuple(shape)))

    def compact(self) -> "Term":
        return self.of(self.builder.compact(self.node))

    def slice(self, axis: int, start: int, count: int, step: int = 1) -> "Term":
        return self.of(self.builder.slice(self.node, self.axis(axis), start, count, step))

    def flip(self, axis: int) -> "Term":
        return self.slice(axis, self.shape[axis] - 1, self.shape[axis], -1)


def constant(builder: Simplifier, value: ArrayLike, dtype: DType = DType.F32) -> Term:
    array = np.array(value, float)
    if dtype is DType.INT and (largest := np.abs(array).max()) > MAX_INT:
        raise InputError(f"it has the integer {largest:,.0f}, and the limit is {MAX_INT:,}")
    if dtype in _WHOLE:
        array = np.trunc(array) if dtype is DType.INT else array != 0
    return Term(builder, builder.constant(array, dtype))


def concat(terms: Sequence[Term], axis: int) -> Term:
    first = terms[0]
    return first.of(first.builder.concat([each.node for each in terms], first.axis(axis)))


def _result_type(function: Function, operands: list[Node]) -> DType:
    if function in (Function.LESS, Function.EQUAL):
        return DType.BOOL
    types = {each.dtype for each in operands[function is Function.WHERE :]}
    if len(types) == 1 and function in _SELECTING:
        return types.pop()
    if types == {DType.BOOL} and function is Function.MUL:
        return DType.BOOL
    whole = function is Function.HASH or (types <= _WHOLE and function in _CLOSED)
    return DType.INT if whole else DType.F32
