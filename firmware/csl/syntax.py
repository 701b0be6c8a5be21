"""The syntax tree. Types are expressions, and so are blocks and statements."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

from waferlab.firmware.csl.source import Span


@dataclass(slots=True, eq=False)
class Node:
    span: Span

    def children(self) -> Iterator[Node]:
        for field in fields(self):
            value: Any = getattr(self, field.name)
            for each in value if isinstance(value, list) else (value,):
                if isinstance(each, Node):
                    yield each

    def walk(self) -> Iterator[Node]:
        """This node and every one inside it."""
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += node.children()


@dataclass(slots=True, eq=False)
class Literal(Node):
    value: int | float | bytes


@dataclass(slots=True, eq=False)
class Name(Node):
    text: str


@dataclass(slots=True, eq=False)
class Unary(Node):
    operator: str
    operand: Node


@dataclass(slots=True, eq=False)
class Binary(Node):
    left: Node
    operator: str
    right: Node


@dataclass(slots=True, eq=False)
class Logical(Binary):
    """`and` or `or`, which may leave its right side alone."""


@dataclass(slots=True, eq=False)
class Assignment(Binary):
    """Its operator is what stands before the `=`, if anything."""


@dataclass(slots=True, eq=False)
class AddressOf(Node):
    operand: Node


@dataclass(slots=True, eq=False)
class Dereference(Node):
    pointer: Node


@dataclass(slots=True, eq=False)
class Member(Node):
    owner: Node
    name: str


@dataclass(slots=True, eq=False)
class Index(Node):
    owner: Node
    indices: list[Node]


@dataclass(slots=True, eq=False)
class Call(Node):
    callee: Node
    arguments: list[Node]


@dataclass(slots=True, eq=False)
class BuiltinCall(Node):
    name: str  # without the @
    arguments: list[Node]


@dataclass(slots=True, eq=False)
class Initializer(Node):
    """`T{...}`, or `.{...}` with no type. It has `names` if its values do."""

    type: Node | None
    names: tuple[str, ...] | None
    values: list[Node]


@dataclass(slots=True, eq=False)
class TensorAccess(Node):
    """`|i, j|{4, 5} -> A[i, j]`."""

    variables: list[str]
    extents: list[Node]
    access: Node


@dataclass(slots=True, eq=False)
class Entry(Node):
    """A name with its type or value: a parameter, a field, or a member of an enum."""

    name: str
    value: Node | None
    comptime: bool = False


@dataclass(slots=True, eq=False)
class ArrayType(Node):
    dimensions: list[Node]
    element: Node


@dataclass(slots=True, eq=False)
class PointerType(Node):
    many: bool
    const: bool
    target: Node


@dataclass(slots=True, eq=False)
class FunctionType(Node):
    is_task: bool
    parameters: list[Entry]
    result: Node


@dataclass(slots=True, eq=False)
class RecordType(Node):
    layout: str | None  # packed or extern
    is_union: bool
    entries: list[Entry]


@dataclass(slots=True, eq=False)
class EnumType(Node):
    base: Node | None
    entries: list[Entry]


@dataclass(slots=True, eq=False)
class Comptime(Node):
    body: Node


@dataclass(slots=True, eq=False)
class Block(Node):
    statements: list[Node]
    label: str | None = None


@dataclass(slots=True, eq=False)
class If(Node):
    condition: Node
    then: Node
    otherwise: Node | None


@dataclass(slots=True, eq=False)
class While(Node):
    inline: bool
    condition: Node
    step: Node | None
    body: Node
    label: str | None = None


@dataclass(slots=True, eq=False)
class For(Node):
    inline: bool
    sequence: Node
    element: str
    index: str | None
    body: Node
    label: str | None = None


@dataclass(slots=True, eq=False)
class Prong(Node):
    cases: list[Node]  # none for `else`
    body: Node


@dataclass(slots=True, eq=False)
class Switch(Node):
    subject: Node
    prongs: list[Prong]


@dataclass(slots=True, eq=False)
class Jump(Node):
    kind: str  # break, continue or return
    label: str | None
    value: Node | None


@dataclass(slots=True, eq=False)
class Declaration(Node):
    name: str
    storage: str | None  # export or extern
    attributes: list[Entry]  # align, linkname and linksection

    def attribute(self, name: str) -> Node | None:
        return next((each.value for each in self.attributes if each.name == name), None)


@dataclass(slots=True, eq=False)
class VariableDeclaration(Declaration):
    kind: str  # const, var or param
    type: Node | None
    value: Node | None


@dataclass(slots=True, eq=False)
class FunctionDeclaration(Declaration):
    inlining: str | None  # inline or noinline
    signature: FunctionType
    body: Block | None


@dataclass(slots=True, eq=False)
class File:
    name: str
    declarations: dict[str, Declaration]
    comptime_blocks: list[Block]
    layout: Block | None
