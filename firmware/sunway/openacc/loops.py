"""Recognises the `for` loops whose iterations can be counted before they start."""

from dataclasses import dataclass

from waferlab.firmware.sunway.openacc import types
from waferlab.firmware.sunway.openacc.tree import Node, Variable
from waferlab.firmware.sunway.openacc.uses import JUMPS, changed

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "!=": "!="}
_BREAKABLE = ("ForStmt", "WhileStmt", "DoStmt", "SwitchStmt")


@dataclass(frozen=True)
class Loop:
    """`for (variable = first; variable COMPARISON limit; variable += sign * step)`"""

    node: Node
    variable: Variable
    first: Node
    comparison: str
    limit: Node
    sign: int
    step: Node | None  # None stands for 1

    @property
    def body(self) -> Node:
        return self.node.children[4]

    @property
    def bounds(self) -> list[Node]:
        return [self.first, self.limit, *([self.step] if self.step else [])]

    @property
    def ascends(self) -> bool:
        return self.sign > 0 if self.comparison == "!=" else self.comparison.startswith("<")

    @property
    def declares(self) -> bool:
        return self.node.children[0].kind == "DeclStmt"


@dataclass(frozen=True)
class Uncounted:
    node: Node
    reason: str


def counter(loop: Node) -> Variable | None:
    """The variable that a `for` loop starts by setting."""
    start = loop.children[0]
    if start.kind == "DeclStmt" and len(start.children) == 1 and start.children[0].children:
        return start.children[0].variable
    return start.children[0].bare.variable if start.operator == "=" else None


def counted(node: Node) -> Loop | Uncounted:
    start, _, test, advance, body = node.children
    variable = counter(node)
    if not variable or not types.is_integer(variable.declaration.type):
        return Uncounted(node, "it must start by setting one integer variable, as in `i = 0`")
    first = (start.children[0] if start.kind == "DeclStmt" else start).children[-1]
    name, test = variable.name, test.bare
    sides = [side.bare.variable is variable for side in test.children]
    if test.operator not in _MIRRORED or sum(sides) != 1:
        reason = f"it must compare '{name}' with a limit, as in `{name} < n`"
        return Uncounted(test if test.kind else node, reason)
    if not (step := _step(advance.bare, variable)):
        reason = f"it must add a fixed step to '{name}', as in `{name}++` or `{name} += 2`"
        return Uncounted(advance if advance.kind else node, reason)
    if variable in changed(body):
        return Uncounted(node, f"its body must not change '{name}'")
    comparison = test.operator if sides[0] else _MIRRORED[test.operator]
    loop = Loop(node, variable, first, comparison, test.children[sides[0]], *step)
    if (not loop.step or loop.step.bare.kind == "IntegerLiteral") and loop.ascends != (
        loop.sign > 0
    ):
        return Uncounted(advance, f"'{name}' must move towards its limit")
    return loop


def _step(advance: Node, variable: Variable) -> tuple[int, Node | None] | None:
    if not advance.is_assignment or advance.children[0].bare.variable is not variable:
        return None
    if advance.operator in ("++", "--"):
        return (1 if advance.operator == "++" else -1), None
    operator, step = advance.operator[0], advance.children[1]
    if advance.operator == "=" and len(step.bare.children) == 2:
        operator, (left, step) = step.bare.operator, step.bare.children
        if operator == "+" and step.bare.variable is variable:
            left, step = step, left
        if left.bare.variable is not variable:
            return None
    if operator not in ("+", "-") or not types.is_integer(step.type):
        return None
    return (1 if operator == "+" else -1), step


def exit_from(statement: Node) -> Node | None:
    """A jump that leaves that loop or block before its end."""
    labels = {node.data["declId"] for node in statement if node.kind == "LabelStmt"}
    for node in statement:
        if node.kind not in JUMPS or node.data.get("targetLabelDeclId") in labels:
            continue
        around = [each for each in node.ancestors(statement.parent) if each.kind in _BREAKABLE]
        if node.kind == "BreakStmt" and around and around[0] is not statement:
            continue
        if node.kind != "ContinueStmt" or all(each.kind == "SwitchStmt" for each in around):
            return node
    return None


def only_child(loop: Node) -> Node | None:
    """The `for` loop that is the whole body of that one."""
    body = loop.children[4]
    while body.kind == "CompoundStmt":
        statements = [each for each in body.children if not _does_nothing(each)]
        if len(statements) != 1:
            return None
        body = statements[0]
    return body if body.kind == "ForStmt" else None


def _does_nothing(statement: Node) -> bool:
    return statement.kind == "NullStmt" or (
        statement.kind == "DeclStmt"
        and all(
            each.variable and each.variable.is_scalar and not each.children
            for each in statement.children
        )
    )
