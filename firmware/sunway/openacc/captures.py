"""How each variable from outside a region reaches the CPEs."""

import enum
from dataclasses import dataclass

from waferlab.firmware.sunway.openacc import uses
from waferlab.firmware.sunway.openacc.directives import PRIVATE
from waferlab.firmware.sunway.openacc.regions import Region, with_directive
from waferlab.firmware.sunway.openacc.routines import Routines, named_in, named_in_types
from waferlab.firmware.sunway.openacc.scalars import is_counter
from waferlab.firmware.sunway.openacc.tree import Node, Variable
from waferlab.firmware.sunway.openacc.types import Kind
from waferlab.firmware.sunway.openacc.uses import Mode


class Passing(enum.Enum):
    COUNTER = "each CPE has its own, as it counts a loop"
    VALUE = "each CPE has a copy"
    SHARED = "it is shared, in main memory"
    NEAR = "it is only read, so each CPE has a copy if it is small"
    PRIVATE = "each CPE has its own, in the LDM"
    FIRSTPRIVATE = "each CPE has a copy, in the LDM"


@dataclass(frozen=True)
class Capture:
    variable: Variable
    passing: Passing
    is_indirect: bool = False  # a macro stands for its name, as no pointer can
    length: str | None = None  # of a pointer's private elements, as C for the MPE

    @property
    def is_private(self) -> bool:
        return self.passing not in (Passing.SHARED, Passing.NEAR)


def atomic_targets(region: Region) -> set[Variable]:
    """The scalars that `atomic` guards, and everything else that such a statement names."""
    found = set()
    for statement, directive in with_directive(region.governed, "atomic").items():
        modes: dict[Variable, Mode] = {}
        for variable, name in uses.names(statement):
            modes[variable] = modes.get(variable, Mode.NONE) | uses.mode(name)
        wanted = Mode.WRITE if directive.find("write") else Mode.READ | Mode.WRITE
        found |= {each for each, mode in modes.items() if each.is_scalar and wanted in mode}
    return found


def captures(region: Region, routines: Routines, system_headers: set[str]) -> list[Capture]:
    statement = region.statement
    named: dict[Variable, Node] = {}
    for variable, use in named_in(statement):
        named.setdefault(variable, use)
    outside = [
        each
        for each in named
        if not region.declares(each) and each.declaration.file not in system_headers
    ]
    private, accesses = region.mentioned(PRIVATE), uses.accesses(statement)
    changed, atomic = uses.changed(statement), atomic_targets(region)
    in_types = {variable for variable, _ in named_in_types(statement)}
    found = []
    for variable in outside:
        kind, own = variable.shape.kind, private.get(variable)
        mine = accesses.get(variable, [])
        is_measured = any(Mode.MEASURE in each.mode and not each.steps for each in mine)
        is_indirect = kind is Kind.OTHER or (kind is Kind.ARRAY and is_measured)
        is_live = variable in routines.used and variable in changed | routines.changed
        if variable.is_scalar and variable not in in_types and is_counter(variable, statement):
            capture = Capture(variable, Passing.COUNTER)
        elif own and kind is Kind.POINTER and own.item.section:
            first, length = own.item.section
            length = length if first == "0" else f"({first}) + ({length})"
            capture = Capture(variable, _privately(own.clause.name, mine), length=length)
        elif own and not variable.is_scalar:
            capture = Capture(variable, _privately(own.clause.name, mine), is_indirect)
        elif variable.is_scalar and not own and (is_live or variable in atomic):
            capture = Capture(variable, Passing.SHARED, is_indirect=True)
        elif variable.is_scalar:
            capture = Capture(variable, Passing.VALUE)
        elif kind is Kind.OTHER and variable not in changed and not is_live:
            capture = Capture(variable, Passing.NEAR, is_indirect)
        else:
            capture = Capture(variable, Passing.SHARED, is_indirect)
        _check(capture, region, named[variable], is_live)
        found.append(capture)
    return found


def _privately(clause: str, accesses: list[uses.Access]) -> Passing:
    is_scratch = clause != "firstprivate" and uses.is_written(accesses)
    return Passing.PRIVATE if is_scratch else Passing.FIRSTPRIVATE


def _check(capture: Capture, region: Region, use: Node, is_live: bool) -> None:
    name = capture.variable.name
    if is_live and (capture.is_private or capture.variable in region.mentioned({"reduction"})):
        raise use.error(
            f"each CPE needs its own '{name}', but a function that the region calls uses the "
            "global one; pass it as an argument, or declare it in that function"
        )
    if capture.is_indirect:
        for node in region.statement:
            if node.name == name and node.variable is not capture.variable:
                raise node.error(f"the region also uses a variable called '{name}'; rename one")
