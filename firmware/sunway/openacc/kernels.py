"""All that is decided about one parallel region, before any C is written."""

from collections.abc import Iterator
from dataclasses import dataclass

from waferlab.firmware.sunway.openacc import scalars, uses
from waferlab.firmware.sunway.openacc.captures import Capture, Passing, captures
from waferlab.firmware.sunway.openacc.directives import PRIVATE
from waferlab.firmware.sunway.openacc.nests import Nest, Nester
from waferlab.firmware.sunway.openacc.placing import Placer
from waferlab.firmware.sunway.openacc.regions import Region
from waferlab.firmware.sunway.openacc.routines import reached_from
from waferlab.firmware.sunway.openacc.tree import Node, Variable
from waferlab.firmware.sunway.openacc.uses import Mode

_CONTROL = (
    *("CompoundStmt", "ForStmt", "WhileStmt", "DoStmt", "IfStmt", "SwitchStmt"),
    *("LabelStmt", "CaseStmt", "DefaultStmt", "AttributedStmt"),
)


@dataclass
class Kernel:
    name: str
    region: Region
    captures: list[Capture]
    nests: list[Nest]
    outcomes: dict[Node, scalars.Outcome]  # by shared loop
    once: list[Node]  # statements between the loops that only one CPE may run
    results: list[Variable]  # scalars that go back to the MPE
    values: dict[str, str]  # C that the MPE evaluates, by the name of its argument

    @property
    def macros(self) -> list[Variable]:
        return [each.variable for each in self.captures if each.is_indirect]

    @property
    def is_one_loop(self) -> bool:
        node = self.region.statement
        while node.kind == "CompoundStmt" and len(node.children) == 1:
            node = node.children[0]
        return node in self.region.distributed


def plan(region: Region, name: str, system_headers: set[str]) -> Kernel:
    statement = region.statement
    routines = reached_from(statement.unit, [statement])
    scalars.check_reductions(region)
    captured = captures(region, routines, system_headers)
    placer = Placer(region, captured, routines)
    nests = list(map(Nester(placer).distribute, region.distributed))
    shared = {each.variable for each in captured if each.passing is Passing.SHARED}
    outcomes = {loop: scalars.outcome(region, loop, shared) for loop in region.distributed}
    kept = {
        variable
        for variable, use in uses.names(statement)
        if not region.is_distributed(use) and uses.may_change(variable, use)
    }
    kept |= {variable for each in outcomes.values() for variable in each.merged}
    kept -= region.mentioned(PRIVATE).keys()
    kept |= {variable for each in outcomes.values() for variable in each.reductions}
    results = [e.variable for e in captured if e.passing is Passing.VALUE and e.variable in kept]
    outside = {each.variable: each for each in captured}
    once = list(_once(region, statement, outside)) if nests else []
    values = placer.values.used_in(" ".join(_expressions(nests)))
    return Kernel(name, region, captured, nests, outcomes, once, results, values)


def _expressions(nests: list[Nest]) -> Iterator[str]:
    for nest in nests:
        yield from (nest.tiles.get(loop.node, "") for loop in nest.loops)
        yield from (f"{span.low} {span.high}" for part in nest.parts for span in part.spans)
        yield from _expressions(nest.inner)


def _once(region: Region, node: Node, outside: dict[Variable, Capture]) -> Iterator[Node]:
    """Outside the shared loops every CPE runs the same code, but main memory must change once."""
    if node in region.distributed:
        return
    if node.kind in _CONTROL:
        for child in node.children:
            yield from _once(region, child, outside)
        return
    owned = [_is_own(each.children[0], region, outside) for each in node if each.is_assignment]
    lent = [
        _is_own(name, region, outside)
        for variable, name in uses.names(node)
        if Mode.ESCAPE in uses.mode(name) and uses.may_change(variable, name)
    ]
    is_call = node.bare.kind == "CallExpr" and _is_statement(node)
    if all(owned) and not (is_call and not any(lent + owned)):
        return
    if any(owned) or node.kind == "DeclStmt" or not _is_statement(node):
        raise node.error(
            "every CPE runs this, as it is outside the parallel loops, and it writes to main "
            "memory; give that write a statement of its own"
        )
    yield node


def _is_statement(node: Node) -> bool:
    parent = node.parent
    if parent.kind in ("IfStmt", "DoStmt"):
        return (node is parent.children[0]) == (parent.kind == "DoStmt")
    return parent.kind == "CompoundStmt" or node is parent.children[-1]


def _is_own(place: Node, region: Region, outside: dict[Variable, Capture]) -> bool:
    """Whether that lvalue is in a variable of which each CPE has its own."""
    place = place.bare
    is_indirect = False
    while place.kind in ("ArraySubscriptExpr", "MemberExpr") or place.operator == "*":
        is_indirect |= place.children[0].operator == "LValueToRValue"
        place = place.children[0].bare
    if not (variable := place.variable):
        return False
    if capture := outside.get(variable):
        return capture.is_private and (not is_indirect or capture.length is not None)
    return region.declares(variable) and not is_indirect
