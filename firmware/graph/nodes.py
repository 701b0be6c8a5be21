"""The seven kinds of node. A node is one tensor, and says how it follows from its operands."""

import itertools
import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Shape = tuple[int, ...]
Array = NDArray[np.float32]  # every type's values are exact in f32

MAX_INT = 1 << 24


class DType(StrEnum):
    F32 = auto()
    F16 = auto()
    BF16 = auto()
    INT = auto()  # whole numbers, of at most MAX_INT either way
    BOOL = auto()  # 0 or 1

    @property
    def is_half(self) -> bool:
        return self in (DType.F16, DType.BF16)


class Role(StrEnum):
    DATA = auto()  # a part of the batch, whose first axis counts the samples
    WEIGHT = auto()
    STATE = auto()  # anything else that is kept between steps, such as a buffer or a seed
    MASK = auto()  # where a weight's gradient is wanted
    RESULT = auto()  # what a machine has sent out earlier in the same step


class Function(StrEnum):
    """What a `Map` does to each element. It works in f32, and rounds to the node's type."""

    CAST = auto()  # to a float, or from BOOL to INT
    NEG = auto()
    ABS = auto()
    FLOOR = auto()
    EXP = auto()
    LOG = auto()
    TANH = auto()
    SIGMOID = auto()
    ERF = auto()
    SQRT = auto()
    RSQRT = auto()
    SIN = auto()
    COS = auto()
    RELU = auto()
    ADD = auto()
    SUB = auto()
    MUL = auto()
    DIV = auto()
    MAXIMUM = auto()
    LESS = auto()
    EQUAL = auto()
    HASH = auto()  # a random INT from 0 below MAX_INT, which its two operands decide
    WHERE = auto()


class Reduction(StrEnum):
    SUM = auto()
    MAX = auto()  # passes over NaN


class Origin(NamedTuple):
    """What in the user's program a node comes from."""

    layer: str = ""  # the module's dotted name
    backward: bool = False
    operation: str = ""
    place: str = ""  # file:line


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Node:
    shape: Shape
    dtype: DType
    operands: tuple["Node", ...] = ()
    origin: Origin = field(default_factory=Origin)
    serial: int = field(default_factory=itertools.count().__next__, init=False)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __repr__(self) -> str:
        return f"{type(self).__name__}#{self.serial}({self.dtype}{list(self.shape)})"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Input(Node):
    name: str
    role: Role


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Constant(Node):
    value: Array


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Map(Node):
    """Its operands all have its shape."""

    function: Function


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class View(Node):
    """Element i is element `offset + i . strides` of the operand, counted in row-major order.

    So it stands for reshapes, transposes, broadcasts, slices, flips and sliding windows.
    """

    strides: Shape
    offset: int


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Concat(Node):
    axis: int


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Reduce(Node):
    """It keeps each of `axes`, with a size of 1."""

    reduction: Reduction
    axes: tuple[int, ...]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Matmul(Node):
    """[G, M, K] times [G, K, N], which have one type. It sums in f32."""


@dataclass(frozen=True)
class Graph:
    """One step of a program. `gradients` has the names of their weights."""

    outputs: Mapping[str, Node]
    gradients: Mapping[str, Node] = field(default_factory=dict)

    def nodes(self) -> list[Node]:
        return ancestry([*self.outputs.values(), *self.gradients.values()])


def ancestry(nodes: Iterable[Node], known: Collection[Node] = ()) -> list[Node]:
    """Those and all that they follow from, back to the `known` ones, in the order of making."""
    found, left = set(), list(nodes)
    while left:
        if (node := left.pop()) not in found:
            found.add(node)
            left += () if node in known else node.operands
    return sorted(found, key=lambda node: node.serial)


def mask_name(weight: str) -> str:
    """The name of the input that says where a weight's gradient is wanted."""
    return f"{weight} (mask)"


def row_major(shape: Shape) -> Shape:
    """The strides of a tensor as it lies."""
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
