"""Seeing through variables and DSRs, to the outline of the DSD that an operand holds."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache

from waferlab.firmware.csl import syntax, types
from waferlab.firmware.csl.builtins.handles import files_in_reach
from waferlab.firmware.csl.builtins.registry import Call
from waferlab.firmware.csl.codegen.dsrs import FILES, dsr_of
from waferlab.firmware.csl.language import places
from waferlab.firmware.csl.outlines import Outline, common, outline
from waferlab.firmware.csl.values import Storage, Value

# What `name = @builtin(name, ...)` may change. Any other assignment may change all.
_CHANGES = {
    "increment_dsd_offset": ("offset",),
    "set_dsd_base_addr": ("element", "array", "name", "offset"),
    "set_dsd_length": ("extent",),
    "set_dsd_stride": ("stride",),
}


def _last_name(node: syntax.Node) -> str | None:
    match node:
        case syntax.Name(text=name) | syntax.Member(name=name):
            return name
    return None


@cache
def _changes(file: syntax.File) -> dict[str | None, set[str]]:
    """The parts of an outline that the file may change, for each name of a variable or field."""
    found: dict[str | None, set[str]] = defaultdict(set)
    for top in (*file.declarations.values(), *file.comptime_blocks):
        for node in top.walk():
            match node:
                case syntax.Assignment(
                    left=syntax.Name(text=name),
                    right=syntax.BuiltinCall(name=how, arguments=[syntax.Name(text=old), *_]),
                ) if old == name and how in _CHANGES:
                    found[name].update(_CHANGES[how])
                case syntax.Assignment(left=target) | syntax.AddressOf(operand=target):
                    found[_last_name(target)].update(Outline._fields)
    return dict(found)


@cache
def _declarations(file: syntax.File) -> list[syntax.VariableDeclaration]:
    nodes = (node for top in file.declarations.values() for node in top.walk())
    found = [each for each in nodes if isinstance(each, syntax.VariableDeclaration)]
    return sorted(found, key=lambda each: each.span[1:])


def _first_value(call: Call, node: syntax.Name) -> Outline | None:
    variable, file = places.variable_named(call.frame, node), call.frame.module.file
    if variable.storage is Storage.GLOBAL:
        return None if file.declarations[node.text].storage else outline(variable.value)
    if variable.storage is Storage.STACK:
        for each in reversed(_declarations(file)):
            if each.name == node.text and each.span[1:] < node.span[1:]:
                return call.unit.registers.made.get((each.value or each).span)
    return None


def _of_variable(call: Call, node: syntax.Name) -> Outline | None:
    """What a var keeps of its first value, whatever the program assigns to it."""
    if not (first := _first_value(call, node)):
        return None
    files = files_in_reach(call.frame)
    changed = {part for file in files for part in _changes(file).get(node.text, ())}
    return first._replace(**dict.fromkeys(changed))


def seen(call: Call, at: int, value: Value) -> Callable[[], Outline]:
    """The argument's outline. That of a DSR is known only once the whole program has been seen."""
    found, node = Outline(), call.node.arguments[at]
    if value.type in FILES:
        loads = call.unit.registers.uses[dsr_of(value)].outlines
        return lambda: common(loads)
    if value.type in types.DSDS:
        found = (isinstance(node, syntax.Name) and _of_variable(call, node)) or outline(value)
    elif isinstance(value.type, types.Pointer):
        found = Outline(element=value.type.target)
    return lambda: found
