"""How a statement uses each variable that it names, and the memory behind it."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass

from waferlab.firmware.sunway.openacc import types
from waferlab.firmware.sunway.openacc.tree import Node, Variable

JUMPS = ("BreakStmt", "ContinueStmt", "GotoStmt", "IndirectGotoStmt", "ReturnStmt")
_CHOICES = ("IfStmt", "SwitchStmt", "WhileStmt", "ConditionalOperator", "BinaryConditionalOperator")


class Mode(enum.Flag):
    NONE = 0
    READ = enum.auto()
    WRITE = enum.auto()
    ESCAPE = enum.auto()  # its address goes where we cannot follow
    MEASURE = enum.auto()  # `sizeof` or `&` is applied to it


@dataclass(frozen=True)
class Access:
    """A variable with its subscripts and members, such as `a[i][j].x`."""

    variable: Variable
    name: Node
    steps: tuple[Node, ...]  # each subscript, `*` or `->`, up to the first member
    whole: Node
    mode: Mode
    through_rows: bool  # the first step loads a pointer, as with `double **`

    @property
    def element(self) -> Node:
        return self.steps[-1] if self.steps else self.name


def outer(node: Node) -> Node:
    """The operator that takes this operand."""
    return next(each for each in node.ancestors() if each.kind != "ParenExpr")


def mode(place: Node) -> Mode:
    """What is done to an lvalue."""
    user = outer(place)
    if user.operator == "LValueToRValue":
        return Mode.READ
    if user.is_assignment and place.within(user.children[0]):
        return Mode.WRITE if user.operator == "=" else Mode.READ | Mode.WRITE
    if user.kind == "UnaryExprOrTypeTraitExpr":
        return Mode.MEASURE
    return Mode.ESCAPE | Mode.MEASURE if user.operator == "&" else Mode.ESCAPE


def names(statement: Node) -> Iterator[tuple[Variable, Node]]:
    """Each use of a variable, in the order in which C evaluates them."""
    pending = [statement]
    while pending:
        node = pending.pop()
        if node.kind == "DeclRefExpr" and (variable := node.variable):
            yield variable, node
        children = node.children
        if node.kind == "ForStmt":
            children = [*children[:3], children[4], children[3]]
        pending += children if node.is_assignment else reversed(children)


def may_change(variable: Variable, name: Node) -> bool:
    if types.is_constant(variable.declaration.type):
        return False
    if variable.is_scalar:
        return bool(mode(name) & (Mode.WRITE | Mode.ESCAPE))
    return bool(access(variable, name).mode & (Mode.WRITE | Mode.ESCAPE))


def changed(statement: Node) -> set[Variable]:
    """The variables that it declares or may change."""
    declared = {node.variable for node in statement if node.kind == "VarDecl" and node.variable}
    return declared | {each for each, name in names(statement) if may_change(each, name)}


def is_set_first(variable: Variable, statement: Node) -> bool:
    """Whether the statement has no use for the value that the variable had before."""
    first = next((name for each, name in names(statement) if each is variable), None)
    return not first or (mode(first) is Mode.WRITE and not is_conditional(first, statement))


def is_conditional(node: Node, statement: Node) -> bool:
    """Whether a choice inside the statement may skip the node."""
    return any(
        (each.kind in _CHOICES or each.operator in ("&&", "||"))
        and not node.within(each.children[0])
        for each in node.ancestors(statement.parent)
    )


def access(variable: Variable, name: Node) -> Access:
    """A pointer's access is to what it points at."""
    steps: list[Node] = []
    place, in_member, through_rows = name, False, False
    while True:
        user = outer(place)
        if user.kind == "MemberExpr":
            place, in_member = user, True
            continue
        is_pointer = user.operator == "LValueToRValue" and not in_member
        is_pointer &= types.shape(place.type).kind is types.Kind.POINTER
        if is_pointer and steps and (len(steps) > 1 or not _subscripts(outer(user), user)):
            break
        if not is_pointer and user.operator != "ArrayToPointerDecay":
            break
        step = outer(user)
        follows = step.kind == "MemberExpr" or (step.kind, step.operator) == ("UnaryOperator", "*")
        if not follows and not _subscripts(step, user):
            return Access(variable, name, tuple(steps), place, Mode.ESCAPE, through_rows)
        through_rows |= is_pointer and bool(steps)
        if not in_member:
            steps.append(step)
        place, in_member = step, in_member or step.kind == "MemberExpr"
    return Access(variable, name, tuple(steps), place, mode(place), through_rows)


def _subscripts(node: Node, base: Node) -> bool:
    return node.kind == "ArraySubscriptExpr" and base.within(node.children[0])


def is_written(found: list[Access]) -> bool:
    return any(each.mode & (Mode.WRITE | Mode.ESCAPE) for each in found)


def accesses(statement: Node) -> dict[Variable, list[Access]]:
    found: dict[Variable, list[Access]] = {}
    for variable, name in names(statement):
        if variable.shape.kind is not types.Kind.NUMBER:
            found.setdefault(variable, []).append(access(variable, name))
    return found
