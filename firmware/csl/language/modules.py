"""Modules: their params and globals, their comptime blocks, and the names that every one has."""

import re
from functools import cache
from typing import Any

from waferlab.firmware.csl import limits, syntax, types
from waferlab.firmware.csl.language import linking
from waferlab.firmware.csl.language.coercion import coerce, evaluate_as, known_as
from waferlab.firmware.csl.language.conversions import convert
from waferlab.firmware.csl.language.frame import Frame, Function, Module, Phase, Unit
from waferlab.firmware.csl.language.type_expressions import type_of_value
from waferlab.firmware.csl.late.group import before_effect
from waferlab.firmware.csl.late.paths import for_all
from waferlab.firmware.csl.pe_setup import Export
from waferlab.firmware.csl.source import Chain, Span, located, reached, unsupported
from waferlab.firmware.csl.values import (
    FALSE,
    TRUE,
    Storage,
    Value,
    Variable,
    fields_of,
    of_type,
    zero,
)
from waferlab.firmware.diagnostics import suggestion
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.fabric import Direction
from waferlab.firmware.wse.labels import EXPORT, START, TASK

PREDEFINED = {
    "true": TRUE,
    "false": FALSE,
    **{each.name: Value(types.DIRECTION, each.value) for each in Direction},
    **{name: of_type(each) for name, each in types.NAMED.items()},
}


@cache
def predefined(name: str) -> Variable | None:
    value = PREDEFINED.get(name)
    if match := re.fullmatch(r"([iu])(0|[1-9][0-9]{0,7})", name):
        if int(match[2]) > limits.INTEGER_BITS:
            raise unsupported(f"{name}: an integer has at most {limits.INTEGER_BITS:,} bits")
        value = of_type(types.integer(int(match[2]), match[1] == "i"))
    return value and Variable(name, value.type, Storage.CONSTANT, value)


def check_params(unit: Unit, file: syntax.File, params: Value, span: Span) -> None:
    if type(params.type) is not types.Struct or (params.data and not params.type.names):
        raise InputError(f"params must be a struct with named fields, not {params.type}")
    declared = [name for name, each in file.declarations.items() if _is_param(each)]
    for name in params.type.names or ():
        if name not in declared:
            unit.session.warn(span, f"there is no param {name} to set{suggestion(name, declared)}")


def _is_param(declaration: syntax.Declaration) -> bool:
    return isinstance(declaration, syntax.VariableDeclaration) and declaration.kind == "param"


def new_module(unit: Unit, file: syntax.File, params: Value, prefix: str, imports: Chain) -> Module:
    if len(imports) > limits.CALL_DEPTH:
        raise InputError(f"imports go {limits.CALL_DEPTH} deep here, which is the limit")
    unit.spend(limits.STEPS_OF_A_FUNCTION)
    module = Module(file, fields_of(params), prefix, imports)
    unit.unstarted.append(module)
    return module


def start_modules(unit: Unit) -> list[Export]:
    """Run new modules' comptime blocks, each after those of its imports.

    Returns what they declare `export`.
    """
    exported: list[Export] = []
    while unit.unstarted:
        module = unit.unstarted.popleft()
        waiting, unit.unstarted = unit.unstarted, type(unit.unstarted)()
        for declaration in _eager(module.file):
            if declaration.storage == "extern":
                _check_extern(Frame(unit, module), declaration)
                continue
            variable = global_variable(unit, module, declaration.name)
            if declaration.storage == "export":
                exported.append(Export(variable, declaration.span))
        exported += start_modules(unit)
        for block in module.file.comptime_blocks:
            Frame(unit, module, phase=Phase.SETUP).evaluate(block, types.VOID)
        unit.unstarted.extendleft(reversed(waiting))
    return exported


@cache
def _eager(file: syntax.File) -> list[syntax.Declaration]:
    """The globals that have an effect, or are checked, even if nothing names them."""

    def has_effect(node: syntax.Node) -> bool:
        if not isinstance(node, syntax.BuiltinCall):
            return False
        # A FIFO's settings may put it in DSRs, through which it is then used.
        return node.name == "import_module" or (node.name, len(node.arguments)) == (
            "allocate_fifo",
            2,
        )

    def needs_nothing(node: syntax.Node) -> bool:
        """What names nothing else can be wrong for no param, and is quick to check."""
        if isinstance(node, syntax.Name):
            return node.text not in file.declarations and bool(predefined(node.text))
        if isinstance(node, syntax.BuiltinCall):
            return node.name in ("as", "zeros", "constants")
        return True

    def is_eager(declaration: syntax.Declaration) -> bool:
        if not isinstance(declaration, syntax.VariableDeclaration):
            return False
        nodes = list(declaration.walk())
        is_checked = declaration.kind != "param" and not declaration.span.source.is_ours
        return (is_checked and all(map(needs_nothing, nodes))) or any(map(has_effect, nodes))

    return [each for each in file.declarations.values() if each.storage or is_eager(each)]


def global_variable(unit: Unit, module: Module, name: str, user: Span | None = None) -> Variable:
    """A function is a constant too."""
    if variable := module.variables.get(name):
        return variable
    if name in module.unfinished:
        raise InputError(f"{name} depends on itself")
    declaration, frame = module.file.declarations[name], Frame(unit, module)
    frame.declaring = name
    if declaration.storage:
        before_effect()
    unit.descend()
    module.unfinished.add(name)
    try:
        module.variables[name] = variable = for_all(lambda: _declared(frame, declaration))
    except InputError as error:
        found = frame.error(declaration, error)
        raise (reached(found, "needed by", user, name) if user else found) from None
    finally:
        unit.depth -= 1
        module.unfinished.discard(name)
    return variable


def link_name(frame: Frame, declaration: syntax.Declaration) -> str:
    name = declaration.name if declaration.storage else frame.module.prefix + declaration.name
    if node := declaration.attribute("linkname"):
        name = known_as(frame, node, types.STRING).decode(errors="replace")
    return (
        f"{name}#1" if name == START or name.startswith((EXPORT, TASK)) else name
    )  # those are taken


def _declared(frame: Frame, declaration: syntax.Declaration) -> Variable:
    unit, name = frame.unit, link_name(frame, declaration)
    is_extern = declaration.storage == "extern"
    if isinstance(declaration, syntax.FunctionDeclaration):
        type_ = frame.type_from(declaration.signature)
        value, storage = Value(type_, Function(frame.module, declaration)), Storage.CONSTANT
    else:
        assert isinstance(declaration, syntax.VariableDeclaration)
        value = _first_value(frame, declaration)
        storage = Storage.GLOBAL if declaration.kind == "var" or is_extern else Storage.CONSTANT
        if storage is Storage.GLOBAL:
            check_variable(unit, declaration.name, value.type)
    alignment = declared_alignment(frame, declaration)
    variable = Variable(name, value.type, storage, value, alignment, is_global=True)
    variable.section = _section(frame, declaration)
    if unit.is_layout:  # which is never linked, and may import a PE's module many times
        return variable
    linking.declare(unit, name, declaration, value.type)
    if is_extern:
        variable.read_only = getattr(declaration, "kind", None) == "const"
        linking.refer(unit, declaration, variable)
    elif declaration.storage:
        linking.define(unit, declaration, variable)
    return variable


def _section(frame: Frame, declaration: syntax.Declaration) -> int | None:
    """The address that `cslc` gives its `linksection`, if any."""
    if not (node := declaration.attribute("linksection")):
        return None
    name = known_as(frame, node, types.STRING).decode(errors="replace")
    address = frame.unit.session.options.sections.get(name)
    if address is not None and isinstance(declaration, syntax.FunctionDeclaration):
        raise unsupported("an address for the section of a function: code starts at 0")
    return address


def _check_extern(frame: Frame, declaration: Any) -> None:
    """One that nothing names needs no export, but must agree with any that there is."""
    is_function = isinstance(declaration, syntax.FunctionDeclaration)
    try:
        type_ = frame.type_from(declaration.signature if is_function else declaration.type)
        linking.declare(frame.unit, link_name(frame, declaration), declaration, type_)
    except InputError as error:
        raise frame.error(declaration, error) from None


def check_variable(unit: Unit, name: str, type_: types.Type) -> None:
    """Refuse a var that cannot exist at run time."""
    unit.check_half(type_)
    if type_.size is None:
        raise InputError(_comptime_only(name, type_))


def _comptime_only(name: str, type_: types.Type) -> str:
    if type_ in (types.COMPTIME_INT, types.COMPTIME_FLOAT):
        example = "i16" if type_ is types.COMPTIME_INT else "f32"
        return f"the var {name} needs a type, as in `var {name}: {example}`"
    if type_.bits:
        widest = types.WIDEST_INTEGER
        return str(unsupported(f"{type_} at run time, where a number has at most {widest:,} bits"))
    return f"the var {name} cannot have the type {type_}, which exists only at comptime"


def declared_alignment(frame: Frame, declaration: syntax.Declaration) -> int:
    node = declaration.attribute("align")
    alignment: int = known_as(frame, node, types.U16) if node else 1
    if alignment.bit_count() != 1:
        raise InputError(f"an alignment must be a power of two, not {alignment}")
    return alignment


def _first_value(frame: Frame, declaration: syntax.VariableDeclaration) -> Value:
    type_ = type_of_value(frame, declaration.type) if declaration.type else None
    given = frame.module.params.get(declaration.name) if declaration.kind == "param" else None
    if given:
        return _param(frame, given, type_) if type_ else given
    if declaration.value:
        node = declaration.value
        return evaluate_as(frame, node, type_) if type_ else frame.evaluate(node)
    if declaration.kind == "param" or not type_:
        how = (
            "" if frame.module.imports else f"; give it one with --params={declaration.name}:VALUE"
        )
        raise InputError(f"the {declaration.kind} {declaration.name} has no value{how}")
    return zero(type_)


def _param(frame: Frame, given: Value, type_: types.Type) -> Value:
    """The command line gives only numbers, so there they stand for colors, bools and floats."""
    if not frame.module.imports and given.type is types.COMPTIME_INT:
        highest = {types.BOOL: 1, types.COLOR: frame.unit.arch.colors - 1}.get(type_, -1)
        if 0 <= given.data <= highest:
            return Value(type_, given.data)
        if isinstance(type_, types.Float):
            given = convert(frame, given, types.COMPTIME_FLOAT)
    return coerce(frame, given, type_)


def keep(unit: Unit, variable: Variable, span: Span) -> str:
    """The symbol of a global that must be in the image, even if no code uses it."""
    try:
        symbol = linking.symbol(unit, variable)
    except InputError as error:
        raise located(error, span) from None
    unit.listing.kept[symbol] = None
    return symbol
