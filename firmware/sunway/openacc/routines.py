"""The functions of the file that the CPEs call, and the global variables that those use."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from waferlab.firmware.sunway.openacc import types, uses
from waferlab.firmware.sunway.openacc.directives import Directive
from waferlab.firmware.sunway.openacc.tree import Node, Unit, Variable

# They keep state that only one core may use at a time.
_MPE_ONLY = re.compile(
    r"(m|c|re)alloc|free|s?rand(om)?|[dlms]rand48|strtok|f(open|close|read|write)|f?scanf"
    r"|MPI_\w+|athread_(spawn|join|init|halt)"
)


@dataclass
class Routines:
    called: set[str] = field(default_factory=set)  # whether or not they are defined here
    bodies: list[Node] = field(default_factory=list)
    used: dict[Variable, Node] = field(default_factory=dict)  # globals, with one use of each
    changed: set[Variable] = field(default_factory=set)
    written: set[Variable] = field(default_factory=set)  # arrays, and what pointers point at


def reached_from(unit: Unit, statements: Iterable[Node], named: Iterable[str] = ()) -> Routines:
    routines = Routines()
    pending = [*named, *(name for each in statements for name in _callees(each))]
    while pending:
        if (name := pending.pop()) in routines.called:
            continue
        routines.called.add(name)
        if body := unit.functions.get(name):
            routines.bodies.append(body)
            pending += _callees(body)
            routines.used |= {each: node for each, node in named_in(body) if each.is_global}
            routines.changed |= uses.changed(body)
            found = uses.accesses(body).items()
            routines.written |= {each for each, accesses in found if uses.is_written(accesses)}
    return routines


def named_in(statement: Node) -> list[tuple[Variable, Node]]:
    """With the variables in types, as in `double row[n]`, for which the tree has no nodes."""
    return [*uses.names(statement), *named_in_types(statement)]


def named_in_types(statement: Node) -> list[tuple[Variable, Node]]:
    found = []
    for node in statement:
        type_ = node.data.get("argType", {}).get("qualType", "")
        if node.kind in ("VarDecl", "TypedefDecl", "CStyleCastExpr"):
            type_ = node.written_type
        if names := types.names_in(type_):
            visible = node.unit.visible(node)
            found += [(visible[name], node) for name in names if name in visible]
    return found


def declared_routines(unit: Unit, directives: list[Directive]) -> list[str]:
    """Those that `#pragma acc routine` offers to the regions of other files."""
    names = []
    for directive in (each for each in directives if each.name == "routine"):
        after = (
            each for each in unit.root.children if each.in_source and each.begin > directive.begin
        )
        following = next((each for each in after if not each.data.get("isImplicit")), None)
        if clause := directive.find("routine"):
            names.append(clause.argument)
        elif following and following.kind == "FunctionDecl":
            names.append(following.name)
        else:
            raise unit.source.error(directive.begin, "'routine' must come just before a function")
    return names


def _callees(statement: Node) -> list[str]:
    found = []
    for node in statement:
        if node.data.get("referencedDecl", {}).get("kind") == "FunctionDecl":
            if node.in_source and _MPE_ONLY.fullmatch(node.name):
                cause = f"the CPEs cannot call {node.name}; call it outside the parallel region"
                raise node.error(cause)
            found.append(node.name)
    return found
