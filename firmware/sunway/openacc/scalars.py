"""What becomes of each scalar that a shared loop changes."""

from dataclasses import dataclass, field

from waferlab.firmware.sunway.openacc import types, uses
from waferlab.firmware.sunway.openacc.directives import PRIVATE
from waferlab.firmware.sunway.openacc.loops import counter
from waferlab.firmware.sunway.openacc.regions import Region
from waferlab.firmware.sunway.openacc.tree import Node, Variable
from waferlab.firmware.sunway.openacc.uses import Mode

_SUMS = ("+=", "-=", "++", "--")


@dataclass
class Outcome:
    """Any other scalar that the loop changes is a temporary of each iteration."""

    reductions: dict[Variable, str] = field(default_factory=dict)
    merged: list[Variable] = field(default_factory=list)  # they take a value that a CPE gave them


def is_counter(variable: Variable, statement: Node) -> bool:
    """Whether the statement uses it only in `for` loops that start by setting it."""
    return all(
        any(
            each.kind == "ForStmt"
            and counter(each) is variable
            and uses.is_set_first(variable, each)
            for each in name.ancestors(statement.parent)
        )
        for each, name in uses.names(statement)
        if each is variable
    )


def outcome(region: Region, loop: Node, shared: set[Variable]) -> Outcome:
    """The variables in `shared` stay in main memory."""
    result = Outcome()
    private, copied = region.mentioned(PRIVATE), region.mentioned({"copy", "copyout"})
    reductions = [each for each in region.mentions if each.clause.name == "reduction"]
    own = {e.variable: e.clause.argument for e in reductions if loop.within(e.statement)}
    inner = {e.variable: e.clause.argument for e in reductions if e.statement.within(loop)}
    named: dict[Variable, list[Node]] = {}
    for variable, name in uses.names(loop):
        named.setdefault(variable, []).append(name)
    changed = uses.changed(loop) - shared
    for variable, names in named.items():
        if not variable.is_scalar or variable not in changed or variable.declaration.within(loop):
            continue
        if is_counter(variable, loop):
            continue
        if variable in own:
            result.reductions[variable] = own[variable]
        elif variable in private:
            continue
        elif Mode.READ not in uses.mode(names[0]):
            is_wanted = variable in copied or not uses.is_set_first(variable, loop)
            if is_wanted and _is_read_elsewhere(variable, region, loop):
                result.merged.append(variable)
        elif variable in inner or all(map(_is_summed, names)):
            result.reductions[variable] = inner.get(variable, "+")
        else:
            raise names[0].error(
                f"'{variable.name}' carries a value from one iteration to the next, so they cannot "
                f"run in parallel; add reduction(OPERATOR:{variable.name}), or "
                f"private({variable.name}) if each CPE may have its own"
            )
    return result


def check_reductions(region: Region) -> None:
    for each in region.mentions:
        is_shared = any(loop.within(each.statement) for loop in region.distributed)
        if (
            is_shared
            and each.clause.name == "reduction"
            and each.variable.shape.kind is not types.Kind.NUMBER
        ):
            cause = f"a reduction takes a number, and '{each.variable.name}' is not one; reduce "
            cause += "into a scalar, or use `#pragma acc atomic`"
            raise region.statement.unit.source.error(each.item.offset, cause)


def _is_summed(name: Node) -> bool:
    user = uses.outer(name)
    is_statement = user.parent.kind == "CompoundStmt" or (
        user.parent.kind in ("ForStmt", "IfStmt") and user.begin > _header_end(user.parent)
    )
    is_update = user.operator in _SUMS and name.within(user.children[0])
    return is_update and is_statement and types.shape(name.type).kind is types.Kind.NUMBER


def _header_end(statement: Node) -> int:
    header = statement.children[:4] if statement.kind == "ForStmt" else statement.children[:1]
    return max(each.begin for each in header)


def _is_read_elsewhere(variable: Variable, region: Region, loop: Node) -> bool:
    elsewhere = (name for each, name in uses.names(region.function) if each is variable)
    return variable.is_global or any(not name.within(loop) for name in elsewhere)
