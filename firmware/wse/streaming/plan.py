"""A graph as the steps that the PEs take, one after another.

A node is *outside* if MemoryX can give it with no arithmetic: it is an input, a constant, an
earlier step's `sent`, or views, concatenations and casts of those. In the formulas, a buffer is
indexed [feature, token], and (g, k) is feature g * K + k.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import NamedTuple

from waferlab.firmware.graph.nodes import DType, Function, Input, Node, Origin, Reduction
from waferlab.firmware.wse.streaming.layout import Layout, Target


@dataclass(eq=False)
class Buffer:
    """A node's elements in SRAM, at one address on every PE, which is a multiple of 32.

    Halves take two bytes, and all other types are held as f32.
    """

    node: Node
    layout: Layout
    address: int = 0

    @property
    def element_bytes(self) -> int:
        return 2 if self.node.dtype.is_half else 4


@dataclass(frozen=True, eq=False, kw_only=True)
class Step:
    """No buffer that a step writes overlaps another that it uses. It may change any holes."""

    origin: Origin

    @property
    def reads(self) -> tuple[Buffer, ...]:
        return ()

    @property
    def writes(self) -> tuple[Buffer, ...]:
        return ()

    @property
    def streamed(self) -> tuple[Node, ...]:
        """The outside nodes that it needs."""
        return ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Unary(Step):
    source: Buffer

    @property
    def reads(self) -> tuple[Buffer, ...]:
        return (self.source,)


@dataclass(frozen=True, eq=False, kw_only=True)
class Binary(Step):
    left: Buffer
    right: Buffer

    @property
    def reads(self) -> tuple[Buffer, ...]:
        return self.left, self.right


@dataclass(frozen=True, eq=False, kw_only=True)
class Writing(Step):
    result: Buffer

    @property
    def writes(self) -> tuple[Buffer, ...]:
        return (self.result,)


@dataclass(frozen=True, eq=False, kw_only=True)
class Sending(Step):
    sent: Input  # its value leaves the mesh as f32

    @property
    def summed(self) -> bool:
        """Whether each wafer sends just its own samples' part of a sum, for SwarmX to add."""
        return self.reads[0].layout.batched


@dataclass(frozen=True, eq=False, kw_only=True)
class Load(Writing):
    """The result's node is outside."""

    @property
    def streamed(self) -> tuple[Node, ...]:
        return (self.result.node,)


@dataclass(frozen=True, eq=False, kw_only=True)
class Store(Unary, Sending):
    """`sent` has the shape of the source's node, all of whose elements the layout has."""

    @property
    def summed(self) -> bool:
        return False


@dataclass(frozen=True, eq=False, kw_only=True)
class Move(Writing):
    """The result's node is a source's node, or views and concatenations of the sources' nodes.

    Each wafer's sources have every element that its part of the result needs.
    """

    sources: tuple[Buffer, ...]

    @property
    def reads(self) -> tuple[Buffer, ...]:
        return self.sources


class Instruction(NamedTuple):
    function: Function
    operands: tuple[int | float, ...]  # an int is the number of a value, and a float is itself
    dtype: DType


@dataclass(frozen=True, eq=False, kw_only=True)
class Apply(Step):
    """Element-wise functions, fused. Values are numbered: the sources, and then the body's.

    The results have alike layouts. A source's layout differs from theirs only by a None.
    """

    sources: tuple[Buffer, ...]
    body: tuple[Instruction, ...]
    results: tuple[tuple[int, Buffer], ...]  # each with the number of its value

    @property
    def reads(self) -> tuple[Buffer, ...]:
        return self.sources

    @property
    def writes(self) -> tuple[Buffer, ...]:
        return tuple(buffer for _, buffer in self.results)


@dataclass(frozen=True, eq=False, kw_only=True)
class ReduceFeatures(Unary, Writing):
    """result[g, t] = the reduction over k of source[(g, k), t].

    The result's features may be None if there is one g. The tokens of both may be None.
    """

    reduction: Reduction


@dataclass(frozen=True, eq=False, kw_only=True)
class ReduceTokens(Unary, Writing):
    """result[f] = the reduction of source[f, t] over one wafer's t. Its tokens are None.

    The features of both may be None.
    """

    reduction: Reduction


@dataclass(frozen=True, eq=False, kw_only=True)
class SumOut(Unary, Sending):
    """sent[f] = the sum over t of source[f, t]. Features of None count as one."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Stream(Unary, Writing):
    """result[(g, n), t] = the sum over k of weights[g, n, k] * source[(g, k), t].

    The weights are outside, and have the source's type. Neither layout has a None.
    """

    weights: Node

    @property
    def streamed(self) -> tuple[Node, ...]:
        return (self.weights,)


@dataclass(frozen=True, eq=False, kw_only=True)
class Gradient(Binary, Sending):
    """sent[g, m, n] = the sum over t of left[(g, m), t] * right[(g, n), t].

    The two have one type, and neither layout has a None. `mask` is outside, and has the shape of
    `sent`. An entry at which it is 0 need not be sent.
    """

    mask: Node | None = None

    @property
    def streamed(self) -> tuple[Node, ...]:
        return (self.mask,) if self.mask else ()


class Form(StrEnum):
    """For each head h and sample b, where i and j are positions:

    SCORE   result[(h, j), (b, i)] = the sum over c of left[(h, c), (b, i)] * right[(h, c), (b, j)]
    MIX     result[(h, c), (b, i)] = the sum over j of left[(h, j), (b, i)] * right[(h, c), (b, j)]
    GATHER  result[(h, c), (b, j)] = the sum over i of left[(h, j), (b, i)] * right[(h, c), (b, i)]
    """

    SCORE = auto()
    MIX = auto()
    GATHER = auto()


@dataclass(frozen=True, eq=False, kw_only=True)
class Attend(Binary, Writing):
    """A product of two activations. They have one type, and no layout has a None.

    All three have the same samples. The counts of i and of j may differ.
    """

    form: Form
    heads: int


@dataclass(frozen=True)
class Plan:
    """`outputs` are outside once the steps are done. So are the parts that a gradient sums."""

    target: Target
    steps: tuple[Step, ...]
    outputs: Mapping[str, Node]
    gradients: Mapping[str, tuple[Node, ...]]
    half: DType  # the format of all its halves
    bytes_used: int  # of a PE's SRAM, code included
