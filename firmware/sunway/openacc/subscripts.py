"""Works out each subscript in a nest of loops, in terms of the loops' variables."""

from collections.abc import Sequence
from dataclasses import dataclass

from waferlab.firmware.sunway.openacc import types
from waferlab.firmware.sunway.openacc.loops import Loop, counted
from waferlab.firmware.sunway.openacc.polynomials import TAG, ZERO, Polynomial
from waferlab.firmware.sunway.openacc.tree import Node, Variable
from waferlab.firmware.sunway.openacc.uses import Access, changed

_OPAQUE = ("/", "%", "<<", ">>", "&", "|", "^", "<", "<=", ">", ">=", "==", "!=")
_CASTS = ("ImplicitCastExpr", "CStyleCastExpr")
_REPEATS = ("ForStmt", "WhileStmt", "DoStmt")
_MAX_TERMS = 64


@dataclass(frozen=True)
class Range:
    """The values of an inner loop's variable, or the two sides of a `?:`."""

    low: Polynomial
    high: Polynomial
    is_dense: bool  # it takes each of them


class Evaluator:
    """Gives the value of an integer expression, if it is a polynomial in what does not change."""

    def __init__(self, varying: set[Variable]) -> None:
        self.varying = varying
        self.known: dict[Variable, Polynomial] = {}
        self.ranges: dict[str, Range] = {}  # by atom, the outermost first
        self.moving: set[str] = set()  # the atoms of those, and of the tiled loops

    def value(self, node: Node) -> Polynomial | None:
        if not types.is_integer(node.type):
            return None
        if node.kind in ("IntegerLiteral", "CharacterLiteral"):
            return Polynomial.of(int(node.data["value"]))
        if node.kind in ("DeclRefExpr", "MemberExpr"):
            return self._named(node)
        if node.kind == "ParenExpr" or node.operator in ("LValueToRValue", "NoOp"):
            return self.value(node.children[0])
        if node.kind in _CASTS and types.holds_an_index(node.type):
            return self.value(node.children[0])
        if node.kind == "ConditionalOperator":
            return self._either(*(self.value(each) for each in node.children[1:]))
        if node.kind not in ("UnaryOperator", "BinaryOperator"):
            return None
        operands = [found for each in node.children if (found := self.value(each)) is not None]
        return self._apply(node, operands) if len(operands) == len(node.children) else None

    def _named(self, node: Node) -> Polynomial | None:
        root, text = node, ""
        while root.kind == "MemberExpr" and not root.data["isArrow"] and root.name:
            root, text = root.children[0].bare, f".{root.name}{text}"
        if root.variable in self.known:
            return self.known[root.variable]
        if root.kind != "DeclRefExpr" or root.variable in self.varying or "volatile" in node.type:
            return None
        return Polynomial.of(as_long(root.name + text, node.type))

    def _apply(self, node: Node, operands: list[Polynomial]) -> Polynomial | None:
        left, right = [ZERO, *operands][-2:]
        if node.operator in ("+", "-"):
            return left + right if node.operator == "+" else left - right
        if len(operands) == 1:
            return None
        if node.operator == "*":
            return left * right if len(left.terms) * len(right.terms) <= _MAX_TERMS else None
        if node.operator == "<<" and right.constant is not None and 0 <= right.constant < 32:
            return left * (1 << right.constant)
        if node.operator not in _OPAQUE or (left.atoms | right.atoms) & self.moving:
            return None
        a, b = left.constant, right.constant
        if node.operator == "/" and a is not None and b is not None and a >= 0 < b:
            return Polynomial.of(a // b)
        if "unsigned" in node.children[0].type:
            return Polynomial.of(
                f"(long)(({node.children[0].type})({left}) {node.operator} ({right}))"
            )
        return Polynomial.of(f"(({left}) {node.operator} ({right}))")

    def _either(self, a: Polynomial | None, b: Polynomial | None) -> Polynomial | None:
        if a is None or b is None or (b - a).atoms & self.moving:
            return None
        return a + (b - a) * self.ranging("", Range(ZERO, Polynomial.of(1), is_dense=False))

    def ranging(self, name: str, values: Range) -> Polynomial:
        atom = f"{name}{TAG}{len(self.ranges)}"
        self.ranges[atom] = values
        self.moving.add(atom)
        return Polynomial.of(atom)

    def fixed(self, node: Node) -> Polynomial | None:
        found = self.value(node)
        return None if found is None or found.atoms & self.moving else found


def as_long(text: str, type_: str) -> str:
    """Offsets may be negative, so they are never computed in an unsigned type."""
    return f"(long){text}" if "unsigned" in type_ or "enum" in type_ else text


class Subscripts(Evaluator):
    """It follows assignments such as `at = i * n + j` through the body of the innermost loop."""

    def __init__(self, loops: Sequence[Loop], unpredictable: set[Variable]) -> None:
        super().__init__(changed(loops[0].node) | unpredictable)
        self.unpredictable = unpredictable
        self.tiled = [as_long(each.variable.name, each.variable.declaration.type) for each in loops]
        self.moving |= set(self.tiled)
        for loop, atom in zip(loops, self.tiled, strict=True):
            self.known[loop.variable] = Polynomial.of(atom)
        self.inner: dict[Node, str] = {}  # the atom of each inner loop that has one
        self._indices: dict[Node, Polynomial | None] = {}
        body = loops[-1].body
        self._follows = not any(node.kind == "LabelStmt" for node in body)
        self._walk(body)

    def of(self, access: Access) -> list[Polynomial | None]:
        """A subscript that is not affine in the loops' variables is None."""
        found = (self._indices.get(step, ZERO) for step in access.steps)
        return [each if each is None or each.is_affine(self.moving) else None for each in found]

    def _walk(self, node: Node) -> None:
        if node.kind in _REPEATS:
            self._repeat(node)
        elif node.kind in ("CompoundStmt", "DeclStmt") or node.operator == ",":
            for child in node.children:
                self._walk(child)
        elif node.kind in ("IfStmt", "SwitchStmt"):
            self._walk(node.children[0])
            before = self.known
            for branch in node.children[1:]:
                self.known = dict(before)
                self._walk(branch)
            self.known = before
            self._forget(node)
        elif node.kind in ("CaseStmt", "DefaultStmt"):
            self._forget(next(each for each in node.ancestors() if each.kind == "SwitchStmt"))
            self._walk(node.children[-1])
        elif node.kind in ("LabelStmt", "AttributedStmt"):
            self._walk(node.children[-1])
        else:
            self._evaluate(node)

    def _evaluate(self, node: Node) -> None:
        """An expression, or a declaration."""
        target = node.children[0].bare.variable if node.operator == "=" else None
        target = node.variable if node.kind == "VarDecl" else target
        for each in node.children[-1:] if target else [node]:
            self._forget(each)  # side effects come in no known order
        for each in node:
            if each.kind == "ArraySubscriptExpr":
                self._indices[each] = self.value(each.children[1])
        if target:
            value = self.value(node.children[-1]) if node.children else None
            self.known.pop(target, None)
            if value is not None and self._can_follow(target):
                self.known[target] = value

    def _can_follow(self, variable: Variable) -> bool:
        declaration = variable.declaration
        is_static = not variable.is_global and declaration.data.get("storageClass") == "static"
        is_plain = types.holds_an_index(declaration.type) and not is_static
        return self._follows and is_plain and variable not in self.unpredictable

    def _forget(self, node: Node) -> None:
        for variable in changed(node):
            self.known.pop(variable, None)

    def _repeat(self, node: Node) -> None:
        loop = counted(node) if node.kind == "ForStmt" else None
        children = node.children
        if node.kind == "ForStmt":
            self._walk(children[0])
            children = children[1:]
        first = self.known.get(loop.variable) if isinstance(loop, Loop) else None
        self._forget(node)
        before = self.known
        for child in children:
            self.known = dict(before)
            if isinstance(loop, Loop) and child is loop.body and first is not None:
                self._enter(loop, first)
            self._walk(child)
        self.known = before

    def _enter(self, loop: Loop, first: Polynomial) -> None:
        limit = self.value(loop.limit)
        step = self.fixed(loop.step) if loop.step else Polynomial.of(1)
        if limit is None or step is None or (loop.comparison == "!=" and loop.step):
            return
        if not (first.is_affine(self.moving) and limit.is_affine(self.moving)):
            return
        direction = 1 if loop.ascends else -1
        last = limit if loop.comparison in ("<=", ">=") else limit - direction
        low, high = (first, last)[::direction]
        values = Range(low, high, is_dense=(step * loop.sign).constant == direction)
        name = as_long(loop.variable.name, loop.variable.declaration.type)
        self.known[loop.variable] = atom = self.ranging(name, values)
        (self.inner[loop.node],) = atom.atoms
