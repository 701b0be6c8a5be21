"""Expressions whose values are types."""

from itertools import count
from typing import Any

from waferlab.firmware.csl import syntax, types
from waferlab.firmware.csl.language.coercion import known_as
from waferlab.firmware.csl.language.frame import Frame, evaluates
from waferlab.firmware.csl.language.linking import is_exportable
from waferlab.firmware.csl.source import CslError
from waferlab.firmware.csl.type_facts import has_no_layout
from waferlab.firmware.csl.types import Type
from waferlab.firmware.csl.values import Value, of_type
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.features import Needs


def type_of_value(frame: Frame, node: syntax.Node) -> Any:
    """The type of a variable, a field, an element or a result."""
    type_ = frame.type_from(node)
    if type_ is types.ANY_OPAQUE:
        raise frame.error(node, "anyopaque has no values, so it can only be pointed to")
    if type_ is types.ANY_TYPE:
        raise frame.error(node, "anytype can only be the type of a function's parameter")
    return type_


def pointer_type(target: Type, many: bool, const: bool) -> types.Pointer:
    if has_no_layout(target):
        raise InputError(f"{target} exists only at comptime, so nothing can point to it")
    return types.pointer(target, many, const)


@evaluates(syntax.ArrayType)
def _array(frame: Frame, node: syntax.ArrayType, _: Type | None) -> Value:
    dimensions = tuple(known_as(frame, each, types.COMPTIME_INT) for each in node.dimensions)
    return of_type(types.array(dimensions, type_of_value(frame, node.element)))


@evaluates(syntax.PointerType)
def _pointer(frame: Frame, node: syntax.PointerType, _: Type | None) -> Value:
    return of_type(pointer_type(frame.type_from(node.target), node.many, node.const))


@evaluates(syntax.FunctionType)
def _function(frame: Frame, node: syntax.FunctionType, _: Type | None) -> Value:
    parameters = []
    for parameter in node.parameters:
        assert parameter.value
        type_ = types.ANY_TYPE if parameter.comptime else frame.type_from(parameter.value)
        if type_ is types.ANY_OPAQUE:
            type_of_value(frame, parameter.value)
        if type_.size is None or _depends_on(node, parameter.name):
            return of_type(types.GENERIC)
        parameters.append(type_)
    result = type_of_value(frame, node.result)
    return of_type(types.signature(tuple(parameters), result, node.is_task))


def _depends_on(signature: syntax.FunctionType, name: str) -> bool:
    """Whether a type in the signature names a parameter, as `@type_of(x)` does."""
    calls = (each for each in signature.walk() if isinstance(each, syntax.BuiltinCall))
    inside = (each for call in calls for each in call.walk())
    return any(isinstance(each, syntax.Name) and each.text == name for each in inside)


@evaluates(syntax.RecordType)
def _record(frame: Frame, node: syntax.RecordType, _: Type | None) -> Value:
    names = tuple(each.name for each in node.entries)
    kinds = tuple(type_of_value(frame, each.value) for each in node.entries if each.value)
    if node.layout == "packed":
        return of_type(types.packed(names, kinds, node.is_union, node.span))
    if is_extern := node.layout == "extern":
        for entry, kind in zip(node.entries, kinds, strict=True):
            if not is_exportable(kind):
                raise frame.error(entry, f"a field of an extern type cannot have the type {kind}")
    if not node.is_union:
        return of_type(types.struct(names, kinds, node.span, is_extern))
    if not names:
        raise InputError("a union needs a field")
    return of_type(types.union(names, kinds, node.span, is_extern))


@evaluates(syntax.EnumType)
def _enum(frame: Frame, node: syntax.EnumType, _: Type | None) -> Value:
    base: Any = frame.type_from(node.base) if node.base else types.U16
    if not (isinstance(base, types.Integer) and base.bits):
        raise InputError(f"an enum needs an integer type of fixed width, not {base}")
    given: dict[str, int] = {}
    absent: dict[str, Needs] = {}
    for entry in node.entries:
        if not entry.value:
            continue
        try:
            number = known_as(frame, entry.value, base)
        except CslError as error:
            if not (error.refusal and node.span.source.is_ours):
                raise
            absent[entry.name] = error.refusal.needs  # refused only if the program names it
            continue
        if number in given.values():
            raise frame.error(entry, f"another member already has the value {number}")
        given[entry.name] = number
    taken = set(given.values())
    free = (each for each in count() if each not in taken)
    names = [each.name for each in node.entries if each.name not in absent]
    members = tuple((name, given[name] if name in given else next(free)) for name in names)
    if any(number > base.highest for _, number in members):
        raise InputError(f"{len(members)} members are too many for {base}")
    return of_type(types.enum(base, members, tuple(absent.items()), node.span))
