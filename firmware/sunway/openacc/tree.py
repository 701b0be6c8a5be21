"""The syntax tree that clang prints as JSON."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from waferlab.firmware.sunway.openacc import types
from waferlab.firmware.sunway.openacc.source import ENCODING, Source

Json = dict[str, Any]
_ENDS_WITH_A_STATEMENT = {
    *("ForStmt", "WhileStmt", "IfStmt", "SwitchStmt"),
    *("LabelStmt", "CaseStmt", "DefaultStmt", "AttributedStmt"),
}


class Node:
    """A part that is absent, as in `for (;;)`, has the kind ''."""

    def __init__(self, data: Json, parent: Node | None, unit: Unit) -> None:
        self.data, self.unit = data, unit
        self.parent = parent or self
        self.kind: str = data.get("kind", "")
        self.name: str = data.get("name") or data.get("referencedDecl", {}).get("name", "")
        self.operator: str = data.get("opcode") or data.get("castKind", "")
        inner = data.get("inner") or data.get("array_filler", ())
        self.children = [
            Node(child, self, unit)
            for child in inner
            if not child.get("kind", "").endswith(("Attr", "Comment"))
        ]

    def __iter__(self) -> Iterator[Node]:
        """Itself and all below it, in the order of the source."""
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.children)

    def ancestors(self, below: Node | None = None) -> Iterator[Node]:
        node = self
        while node.parent is not node and (node := node.parent) is not below:
            yield node

    def within(self, other: Node) -> bool:
        return self is other or other in self.ancestors()

    @property
    def written_type(self) -> str:
        return types.nameable(self.data.get("type", {}).get("qualType", ""))

    @property
    def type(self) -> str:
        """Without the outermost typedefs."""
        plain = self.data.get("type", {}).get("desugaredQualType")
        return types.nameable(plain) if plain else self.written_type

    @property
    def bare(self) -> Node:
        """Without parentheses and implicit conversions."""
        node = self
        while node.kind in ("ParenExpr", "ImplicitCastExpr", "ConstantExpr"):
            node = node.children[0]
        return node

    @property
    def variable(self) -> Variable | None:
        """The one that it names or declares."""
        return self.unit.variables.get(self.data.get("referencedDecl", self.data).get("id", ""))

    @property
    def is_assignment(self) -> bool:
        return self.kind == "CompoundAssignOperator" or self.operator in ("=", "++", "--")

    def _location(self, edge: str, of: str = "expansionLoc") -> Json:
        location: Json = self.data.get("range", {}).get(edge, {})
        found: Json = location.get(of, location)
        return found

    @property
    def file(self) -> str:
        return str(self._location("begin").get("file", ""))

    @property
    def in_source(self) -> bool:
        return self.file == self.unit.file

    @property
    def from_macro(self) -> bool:
        return "expansionLoc" in self.data["range"]["begin"]

    @property
    def begin(self) -> int:
        """Its offset, or that of the use of the macro that it begins in."""
        return int(self._location("begin").get("offset", -1))

    @property
    def end(self) -> int:
        last = self._location("end")
        end = int(last.get("offset", -1) + last.get("tokLen", 0))
        by_macro = "expansionLoc" in self.data.get("range", {}).get("end", ())
        return self.unit.source.past_arguments(end) if by_macro else end

    @property
    def statement_end(self) -> int:
        if self.kind in _ENDS_WITH_A_STATEMENT:
            return self.children[-1].statement_end
        if self.kind in ("CompoundStmt", "DeclStmt", "NullStmt", "FunctionDecl"):
            return self.end
        return self.unit.source.past_semicolon(self.end)

    @property
    def spelling(self) -> tuple[int, int] | None:
        """Where it is written out, perhaps as a macro's argument. None in a macro's body."""
        first, last = (self._location(edge, "spellingLoc") for edge in ("begin", "end"))
        source = self.unit.source
        if any(
            each["file"] != self.unit.file or source.code[each["offset"]] == " "
            for each in (first, last)
        ):
            return None
        return first["offset"], last["offset"] + last["tokLen"]

    @property
    def text(self) -> str:
        return self.unit.source.text[self.begin : self.end]

    def error(self, cause: str) -> Exception:
        return self.unit.source.error(self.begin, cause)


@dataclass(eq=False)
class Variable:
    declaration: Node  # of a global, the one that says most
    is_global: bool

    @property
    def name(self) -> str:
        return self.declaration.name

    @cached_property
    def shape(self) -> types.Shape:
        shape = types.shape(self.declaration.type)
        if types.is_made_up(shape.element) and not self.declaration.in_source:
            depth = len(shape.extents) + (shape.kind is types.Kind.POINTER)
            return replace(shape, element=f"__typeof__({self.name}{'[0]' * depth})")
        return shape

    @property
    def is_scalar(self) -> bool:
        return self.shape.kind in (types.Kind.NUMBER, types.Kind.POINTER)


class Unit:
    """A source file, with all that it includes."""

    def __init__(self, source: Source, file: str, tree: bytes) -> None:
        self.source, self.file = source, file
        self.variables: dict[str, Variable] = {}  # by the id of any of their declarations
        self.globals: dict[str, Variable] = {}
        self.root = Node(_load(tree), None, self)
        self.functions = {
            node.name: node
            for node in self.root.children
            if node.kind == "FunctionDecl" and is_definition(node)
        }
        for node in self.root:
            if node.kind in ("VarDecl", "ParmVarDecl"):
                self.variables[node.data["id"]] = self._declared(node)

    def _declared(self, node: Node) -> Variable:
        if node.parent is not self.root and node.data.get("storageClass") != "extern":
            return Variable(node, is_global=False)
        variable = self.globals.setdefault(node.name, Variable(node, is_global=True))
        if "[]" in variable.declaration.type:
            variable.declaration = node
        return variable

    def visible(self, statement: Node) -> dict[str, Variable]:
        local = {each.name: each.variable for each in declared_before(statement) if each.variable}
        return self.globals | local


def is_definition(function: Node) -> bool:
    return any(child.kind == "CompoundStmt" for child in function.children)


def declared_before(statement: Node) -> list[Node]:
    """What the function has declared that is in scope at that statement, outermost first."""
    found: list[Node] = []
    for node in (statement, *statement.ancestors(statement.unit.root)):
        if node.kind != "FunctionDecl":
            for sibling in reversed(node.parent.children[: node.parent.children.index(node)]):
                if sibling.kind == "DeclStmt":
                    found += reversed(sibling.children)
                elif sibling.kind == "ParmVarDecl":
                    found.append(sibling)
    return found[::-1]


def _load(tree: bytes) -> Json:
    file = ""

    def complete(item: Json) -> Json:
        nonlocal file
        if "offset" in item:  # a location names its file only when that changes
            file = item.setdefault("file", file)
        return item

    loaded: Json = json.loads(tree.decode(ENCODING), object_hook=complete)
    return loaded
