"""Repeats the user's types, variables and prototypes in the slave file, but defines no variable."""

import re

from waferlab.firmware.sunway.openacc import types
from waferlab.firmware.sunway.openacc.source import closing
from waferlab.firmware.sunway.openacc.tree import Node, Variable, declared_before, is_definition
from waferlab.firmware.sunway.openacc.writer import Writer

_TAGS = ("RecordDecl", "EnumDecl")
_ATTRIBUTE = re.compile(r"__attribute__\s*(?=\()")


def statements(declarations: list[Node]) -> list[list[Node]]:
    """Those of the source file, grouped as `struct s {...} a, b;` is."""
    groups: list[list[Node]] = []
    for node in declarations:
        if node.in_source and not node.data.get("isImplicit"):
            if groups and node.begin < max(each.end for each in groups[-1]):
                groups[-1].append(node)
            else:
                groups.append([node])
    return groups


def extent(group: list[Node]) -> tuple[int, int]:
    """With its semicolon, and whatever attributes come before that."""
    begin, end = min(each.begin for each in group), max(each.end for each in group)
    if is_definition(group[-1]):
        return begin, end
    source = group[0].unit.source
    if (
        group[-1].from_macro
        and group[-1].begin == begin
        and "expansionLoc" in group[-1].data["range"]["end"]
    ):
        return begin, source.past_semicolon(end)
    return begin, source.code.find(";", end) + 1 or end


def is_static(variable: Variable) -> bool:
    return variable.declaration.data.get("storageClass") == "static"


def is_repeated(variable: Variable) -> bool:
    """Whether the slave file has a definition of its own: a constant may give a type its size."""
    node = variable.declaration
    is_number = types.shape(variable.shape.element).kind is types.Kind.NUMBER
    is_plain = is_number and variable.shape.kind is not types.Kind.POINTER and "init" in node.data
    return is_static(variable) and types.is_constant(node.type) and (is_plain or not node.in_source)


def write_group(
    out: Writer, group: list[Node], called: set[str], aliases: dict[Variable, str]
) -> None:
    """A statement at the top of the file. `aliases` has the host file's names for its statics."""
    variables = [each.variable for each in group if each.variable]
    functions = [each for each in group if each.kind == "FunctionDecl"]
    is_wanted = any(each.name in called for each in functions)
    if all(map(is_repeated, variables)) and (is_wanted or not functions):
        if any(each.kind in (*_TAGS, "TypedefDecl") for each in group) or variables or functions:
            out.copy(*extent(group))
        return
    write_tags(out, group)
    for node in group:
        out.at = node.begin
        if (variable := node.variable) and is_repeated(variable):
            value = out.source.text[node.children[-1].begin : node.children[-1].end]
            out.add(
                *f"static {types.declare(node.written_type, node.name)} = {value};".splitlines()
            )
        elif variable:
            alias = f' __asm__("{aliases[variable]}")' if variable in aliases else ""
            out.add(f"extern {types.declare(node.written_type, node.name)}{alias};")


def write_local_types(out: Writer, statement: Node) -> None:
    """The types and prototypes that the region's function has declared before it."""
    local = [each for each in declared_before(statement) if each.kind != "ParmVarDecl"]
    for group in statements(local):
        if any(each.variable for each in group):
            write_tags(out, group)
        elif not any(types.is_variably_modified(each.written_type) for each in group):
            begin, end = extent(group)
            out.copy(begin, end, out.margin - out.source.margin(begin))


def write_tags(out: Writer, group: list[Node]) -> None:
    """The structs and enums that are declared along with variables or functions."""
    source = out.source
    for node in (each for each in group if each.kind in _TAGS):
        end = node.end
        while attribute := _ATTRIBUTE.match(source.code, source.next_token(end)):
            end = closing(source.code, attribute.end())
        line = source.line(node.begin)
        name = types.made_up_name(line, node.begin - source.start(line) + 1)
        around = ("", ";") if node.name else ("typedef ", f" {name};")
        out.copy(node.begin, end, out.margin - source.margin(node.begin), around)
