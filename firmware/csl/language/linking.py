"""`export` and `extern`: the names that all of a PE's modules share.

An extern gets a symbol of its own, which becomes an alias once the whole program has been seen. So
its export may come from any module, at any time, and may itself refer to the extern.
"""

from waferlab.firmware.csl import syntax, types
from waferlab.firmware.csl.language import constants
from waferlab.firmware.csl.language.frame import Function, Link, Unit
from waferlab.firmware.csl.source import unsupported
from waferlab.firmware.csl.values import Variable
from waferlab.firmware.errors import InputError

_WIDTHS = (8, 16, 32, 64)  # as in SDK 1.x. 2.10 has only the middle two


def is_exportable(type_: types.Type) -> bool:
    """The manual's "export compatible", for a variable."""
    match type_:
        case types.Array():
            return is_exportable(type_.element)
        case types.Pointer(target=types.Signature()):
            return type_.const and _is_exportable_function(type_.target)
        case types.Pointer():
            return type_.target is types.ANY_OPAQUE or is_exportable(type_.target)
        case types.Integer() | types.Enum() | types.Packed():
            return type_.bits in _WIDTHS
        case types.Record():
            return type_.is_extern
    return type_ in (types.F16, types.BF16, types.F32, types.BOOL, types.COLOR)


def _is_exportable_function(type_: types.Type) -> bool:
    return (
        isinstance(type_, types.Signature)
        and all(map(is_exportable, type_.parameters))
        and (type_.result is types.VOID or is_exportable(type_.result))
    )


def _kind(declaration: syntax.Declaration) -> str:
    return declaration.kind if isinstance(declaration, syntax.VariableDeclaration) else "fn"


def declare(unit: Unit, name: str, declaration: syntax.Declaration, type_: types.Type) -> None:
    """Check a global against the others that have its link name."""
    storage, kind = declaration.storage, _kind(declaration)
    if storage and not (_is_exportable_function if kind == "fn" else is_exportable)(type_):
        raise InputError(
            f"an {storage} {kind} cannot have the type {type_}; it is for numbers of 8, 16, 32 or "
            "64 bits, bools, colors, enums, packed or extern structs, and arrays of and pointers "
            "to those"
        )
    if not storage and kind not in ("var", "fn") and not declaration.attribute("linkname"):
        return  # it may have no symbol at all
    first = unit.links.setdefault(name, Link(declaration, type_))
    other, where = first.declaration, first.declaration.span
    if bool(storage) != bool(other.storage):
        raise InputError(
            f"{name} is also declared at {where}, so both must be export or extern, "
            "or else one needs another linkname"
        )
    if storage and (_kind(other), first.type) != (kind, type_):
        raise InputError(
            f"{name} is `{_kind(other)}` and {first.type} at {where}, but `{kind}` and {type_} here"
        )


def define(unit: Unit, declaration: syntax.Declaration, variable: Variable) -> None:
    """Give an export to the externs of its name."""
    first = unit.links[variable.name]
    if not first.variable:
        unit.links[variable.name] = Link(declaration, variable.type, variable)
    # Programs import <memcpy/memcpy> wherever they need it, and any copy of its function will do.
    elif not (declaration.span.source.is_ours and _kind(declaration) == "fn"):
        raise InputError(
            f"{variable.name} is already exported, at {first.declaration.span}; "
            "give one of them another linkname"
        )


def refer(unit: Unit, declaration: syntax.Declaration, variable: Variable) -> None:
    """Give an extern its symbol."""
    alias = unit.listing.symbol()
    if isinstance(variable.type, types.Signature):
        unit.symbols[variable.value.data, variable.type.parameters] = alias
    else:
        unit.symbols[variable] = alias

    def link() -> None:
        if not (exported := unit.links[variable.name].variable):
            raise unsupported(f"linking with other objects, and no module exports {variable.name}")
        unit.listing.declare(f"{alias} = internal alias i8, ptr {symbol(unit, exported)}")

    unit.unfinished.append((declaration.span, link))


def symbol(unit: Unit, variable: Variable) -> str:
    """Of a global variable or function."""
    if isinstance(variable.value.data, Function) and variable.type.size is None:
        return unit.compile_function(unit, variable.value.data)
    return constants.symbol(unit, variable)
