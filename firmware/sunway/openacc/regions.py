"""Finds the statement that each directive governs, and from those the parallel regions."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from waferlab.firmware.diagnostics import suggestion
from waferlab.firmware.sunway.openacc.directives import Clause, Directive, Item
from waferlab.firmware.sunway.openacc.loops import exit_from
from waferlab.firmware.sunway.openacc.tree import Node, Unit, Variable

_GOVERNING = ("parallel", "parallel loop", "kernels loop", "loop", "data", "atomic", "cache")
_HOLD_STATEMENTS = (
    *("CompoundStmt", "ForStmt", "WhileStmt", "DoStmt", "IfStmt"),
    *("LabelStmt", "CaseStmt", "DefaultStmt"),
)

Governed = dict[Node, list[Directive]]


@dataclass(frozen=True)
class Mention:
    """A variable in a clause."""

    variable: Variable
    clause: Clause
    item: Item
    statement: Node


@dataclass(eq=False)
class Region:
    """A statement that the CPEs run."""

    statement: Node
    directive: Directive
    governed: Governed  # the statement itself, and those in it
    mentions: list[Mention]  # by those directives, and by the `data` regions round it
    distributed: list[Node] = field(default_factory=list)  # loops that the CPEs share

    @property
    def function(self) -> Node:
        return list(self.statement.ancestors(self.statement.unit.root))[-1]

    def mentioned(self, clauses: Collection[str]) -> dict[Variable, Mention]:
        return {each.variable: each for each in self.mentions if each.clause.name in clauses}

    def clause(self, statement: Node, name: str) -> Clause | None:
        found = (each.find(name) for each in self.governed.get(statement, ()))
        return next(filter(None, found), None)

    def declares(self, variable: Variable) -> bool:
        return variable.declaration.within(self.statement)

    def is_distributed(self, node: Node) -> bool:
        return any(node.within(loop) for loop in self.distributed)


def govern(unit: Unit, directives: list[Directive]) -> Governed:
    governed: Governed = {}
    functions = [each for each in unit.functions.values() if each.in_source]
    for directive in directives:
        if directive.name not in _GOVERNING:
            continue
        around = (each for each in functions if each.begin <= directive.begin < each.end)
        statement = next((found for each in around for found in _after(each, directive)), None)
        if statement and statement.kind == "AttributedStmt":
            statement = statement.children[0]
        if directive.is_loop and not (statement and statement.kind == "ForStmt"):
            cause = f"'{directive.name}' must come just before a `for` loop"
            raise unit.source.error(directive.begin, cause)
        if not statement or (statement.kind == "DeclStmt" and directive.name != "cache"):
            cause = f"'{directive.name}' must come just before a statement or a block"
            raise unit.source.error(directive.begin, cause)
        governed.setdefault(statement, []).append(directive)
    return governed


def _after(function: Node, directive: Directive) -> Iterator[Node]:
    for node in function:
        parent = node.parent
        if (
            parent.kind in _HOLD_STATEMENTS
            and node.in_source
            and parent.begin < directive.begin <= node.begin
            and (parent.kind != "ForStmt" or node is parent.children[4])
        ):
            yield node


def with_directive(governed: Governed, name: str) -> dict[Node, Directive]:
    return {node: each for node, found in governed.items() for each in found if each.name == name}


def find_regions(governed: Governed) -> list[Region]:
    regions: list[Region] = []
    for statement, directives in governed.items():
        for directive in (each for each in directives if each.is_region):
            if any(statement.within(region.statement) for region in regions):
                cause = "one parallel region cannot be inside another; write `loop` here"
                raise statement.unit.source.error(directive.begin, cause)
            regions.append(_region(statement, directive, governed))
    return regions


def _region(statement: Node, directive: Directive, governed: Governed) -> Region:
    if jump := exit_from(statement):
        raise jump.error("this jumps out of a parallel region; set a flag and test it afterwards")
    inside = {node: found for node, found in governed.items() if node.within(statement)}
    around = {node: found for node, found in governed.items() if node in statement.ancestors()}
    region = Region(statement, directive, inside, list(_mentions(around | inside)))
    for node, directives in inside.items():
        is_serial = region.clause(node, "seq") or region.clause(node, "auto")
        if (
            any(each.is_loop for each in directives)
            and not is_serial
            and not region.is_distributed(node)
        ):
            region.distributed.append(node)
    return region


def _mentions(governed: Governed) -> Iterator[Mention]:
    for statement, directives in governed.items():
        visible = statement.unit.visible(statement)
        declared = {node.name for node in statement if node.kind == "VarDecl"}
        for clause in (clause for each in directives for clause in each.clauses):
            for item in clause.items:
                if variable := visible.get(item.name):
                    yield Mention(variable, clause, item, statement)
                elif item.name not in declared and not _is_constant(item.name, statement.unit):
                    cause = f"there is no variable '{item.name}' here"
                    cause += suggestion(item.name, visible)
                    raise statement.unit.source.error(item.offset, cause)


def _is_constant(name: str, unit: Unit) -> bool:
    return any(node.kind == "EnumConstantDecl" and node.name == name for node in unit.root)
