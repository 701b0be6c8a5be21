"""The conversions that need no asking, which lose nothing."""

import math
from collections.abc import Sequence
from typing import Any

from waferlab.firmware.csl import numbers, syntax, types
from waferlab.firmware.csl.language.conversions import as_pointer, convert, with_bits
from waferlab.firmware.csl.language.frame import Frame
from waferlab.firmware.csl.late.number import pinned
from waferlab.firmware.csl.types import COMPTIME_FLOAT, COMPTIME_INT, Float, Integer, Pointer, Type
from waferlab.firmware.csl.values import Reference, Value, aggregate, show
from waferlab.firmware.errors import InputError


def evaluate_as(frame: Frame, node: syntax.Node, to: Type) -> Value:
    value = frame.evaluate(node, to)
    if value.type is to:
        return value
    try:
        return coerce(frame, value, to)
    except InputError as error:
        raise frame.error(node, error) from None


def known_as(frame: Frame, node: syntax.Node, to: Type) -> Any:
    """The data of an expression, which is evaluated at comptime."""
    was, frame.comptime = frame.comptime, True
    try:
        return pinned(evaluate_as(frame, node, to).data)
    finally:
        frame.comptime = was


def coerce(frame: Frame, value: Value, to: Any) -> Value:
    source = value.type
    if source is to or to is types.ANY_TYPE:
        return value
    if isinstance(to, Integer) and isinstance(source, Integer):
        if value.known:
            if not to.lowest <= value.data <= to.highest:
                raise InputError(f"{str(value.data)[:40]} does not fit in {to}")
            return Value(to, value.data)
        if _widens(source, to):
            return convert(frame, value, to)
    elif isinstance(to, Float) and (isinstance(source, Float) or source is COMPTIME_INT):
        if _widens(source, to) or (value.known and _is_exact(value, to)):
            return _to_float(frame, value, to)
    elif isinstance(to, Pointer):
        if result := _to_pointer(value, to):
            return result
    elif type(source) is types.Struct:
        if to is types.ANY_STRUCT:
            return value
        if source.anonymous and isinstance(to, types.Record | types.Array):
            return from_parts(frame, source.names, value.data, to)
    elif source is types.GENERIC and isinstance(to, types.Signature):
        return value
    hint = f"; @as({to}, ...) converts it" if _both_numbers(source, to) else ""
    raise InputError(f"expected {to}, not {source}{hint}")


def _to_float(frame: Frame, value: Value, to: Float) -> Value:
    source, result = value.type, convert(frame, value, to)
    if source in (COMPTIME_INT, COMPTIME_FLOAT) and not fits(value, to):
        raise InputError(f"{show(value)[:40]} does not fit in {to}")
    if source is COMPTIME_INT:
        frame.forbidden(f"an integer as {to}", "write it with a decimal point, or use @as")
    elif to is not COMPTIME_FLOAT and not _widens(source, to):
        frame.forbidden(f"{source} as {to}", f"@as({to}, ...) converts it")
    return result


def fits(value: Value, to: Integer | Float) -> bool:
    """Whether a known number is within the range of a type, if rounded."""
    is_float = isinstance(value.type, Float)
    number = numbers.to_float(value.type, value.data) if is_float else value.data
    if isinstance(to, Integer):
        return bool(to.lowest - 1 < number < to.highest + 1)
    rounded = numbers.to_float(to, numbers.to_bits(to, number))
    return bool(abs(rounded) != math.inf or rounded == number)


def _both_numbers(*both: Type) -> bool:
    return all(isinstance(each, Integer | Float) for each in both)


def _widens(source: Any, to: Any) -> bool:
    """Whether a value of one type may always stand for one of the other."""
    if source is COMPTIME_INT:
        return isinstance(to, Integer | Float)
    if isinstance(source, Integer) and isinstance(to, Integer):
        return bool(to.bits) and to.lowest <= source.lowest and source.highest <= to.highest
    both_floats = isinstance(source, Float) and isinstance(to, Float)
    return both_floats and (source is COMPTIME_FLOAT or to is types.F32)


def _is_exact(value: Value, to: Float) -> bool:
    number = numbers.to_float(value.type, value.data)
    return numbers.to_float(to, numbers.to_bits(to, number)) == number


def _to_pointer(value: Value, to: Pointer) -> Value | None:
    source = value.type
    if isinstance(source, types.Signature):
        is_same = source is to.target and to.const and not to.many
        return Value(to, value.data) if is_same and not source.is_task else None
    if not isinstance(source, Pointer) or (source.const and not to.const):
        return None
    target = source.target
    if target is to.target and source.many == to.many:
        return value._replace(type=to)
    if to.many and not source.many and isinstance(target, types.Array):
        if target.element is to.target and isinstance(value.data, Reference):
            return Value(to, Reference(value.data.variable, (*value.data.path, 0)))
        return value._replace(type=to) if target.element is to.target else None
    of_one = isinstance(to.target, types.Array) and to.target.count == 1 and not source.many
    if to.target is types.ANY_OPAQUE or (of_one and _decayed(to.target) is target):
        return as_pointer(value, to)
    return None


def from_parts(frame: Frame, names: Sequence[str] | None, parts: Sequence[Value], to: Any) -> Value:
    """An array, a struct or a union, from what is written between its braces."""
    if isinstance(to, types.Array):
        if names or len(parts) != to.count:
            raise InputError(f"{to} needs {to.count} values with no names, not {len(parts)}")
        return aggregate(to, [coerce(frame, part, to.element) for part in parts])
    if not isinstance(to, types.Record) or isinstance(to, types.Opaque):
        raise InputError(f"a value of type {to} is not written with braces")
    wanted = to.names or [str(at) for at in range(len(to.types))]
    given = dict(zip(names or map(str, range(len(parts))), parts, strict=True))
    fields = {}
    for name, part in given.items():
        if name not in wanted:
            raise InputError(f"{to} has no field .{name}")
        try:
            fields[name] = coerce(frame, part, to.types[wanted.index(name)])
        except InputError as error:
            raise InputError(f"in the field .{name}: {error}") from None
    if isinstance(to, types.Union) or (isinstance(to, types.Packed) and to.is_union):
        if len(fields) != 1:
            raise InputError(f"a union takes one field, not {len(fields)}")
    elif missing := [name for name in wanted if name not in fields]:
        raise InputError(f"the field .{missing[0]} of {to} is missing")
    return _assembled(frame, to, {wanted.index(name): part for name, part in fields.items()})


def _assembled(frame: Frame, to: Any, parts: dict[int, Value]) -> Value:
    if isinstance(to, types.Struct):
        return aggregate(to, [parts[at] for at in range(len(parts))])
    if isinstance(to, types.Union):
        ((position, part),) = parts.items()
        return Value(to, (position, part), part.known)
    result = Value(to, 0)
    for position, part in parts.items():
        result = with_bits(frame, result, to.offsets[position], part)
    return result


def common_type(values: Sequence[Value]) -> Any:
    """A type that all can become: the widest, or else one that holds those that are known."""
    kinds = list(dict.fromkeys(value.type for value in values))
    for kind in kinds:
        if all(each is kind or _widens(each, kind) for each in kinds):
            return kind
    for kind in kinds:
        if all(_can_be(value, kind) for value in values):
            return kind
    if pointers := [each for each in kinds if isinstance(each, Pointer)]:
        const = any(each.const for each in pointers)
        shapes = [(each.target, each.many) for each in pointers]
        for target, many in (*shapes, (_decayed(pointers[0].target), True)):
            kind = types.pointer(target, many, const)
            if all(_to_pointer(value, kind) for value in values):
                return kind
    named = [each for each in kinds if not (type(each) is types.Struct and each.anonymous)]
    if len(named) == 1 and isinstance(named[0], types.Record):
        return named[0]
    hint = "; convert one with @as" if _both_numbers(*kinds) else ""
    raise InputError(f"{' and '.join(map(str, kinds))} have no common type{hint}")


def _decayed(target: Type) -> Type:
    return target.element if isinstance(target, types.Array) else target


def _can_be(value: Value, to: Any) -> bool:
    if value.type is to or _widens(value.type, to):
        return True
    integers = isinstance(value.type, Integer) and isinstance(to, Integer) and to.bits
    return bool(integers and value.known and to.lowest <= value.data <= to.highest)
