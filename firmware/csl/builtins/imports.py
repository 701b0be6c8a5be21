"""Bringing in other files: modules, and values from JSON."""

import json
import re
from typing import Any

from waferlab.firmware.csl import numbers, syntax, types
from waferlab.firmware.csl.builtins.handles import color
from waferlab.firmware.csl.builtins.registry import Call, builtin
from waferlab.firmware.csl.language.coercion import coerce, from_parts
from waferlab.firmware.csl.language.conversions import convert
from waferlab.firmware.csl.language.frame import Frame
from waferlab.firmware.csl.language.modules import check_params, new_module, predefined
from waferlab.firmware.csl.search import find_path
from waferlab.firmware.csl.source import Source
from waferlab.firmware.csl.values import Value, boolean, record, whole
from waferlab.firmware.errors import InputError
from waferlab.firmware.files import read_bytes

_LABEL = re.compile(r"(\w+)\s*:\s*(?:\[(\d{1,9})\])?\s*(\w+)")


def _sources(call: Call) -> tuple[Source, ...]:
    return (call.node.span.source, *(span.source for _, span in call.frame.module.imports))


def named_file(call: Call, at: int) -> syntax.File:
    """The library or CSL file that an argument names."""
    return call.unit.session.find(call.file_name(at), _sources(call))


@builtin("import_module", 1, 2)
def _import_module(call: Call) -> Value:
    frame, unit, span = call.frame, call.unit, call.node.span
    file = named_file(call, 0)
    params = call.known(1) if len(call) == 2 else record()
    # A layout may import for each PE, and its modules have no variables that could differ.
    if not (module := unit.layout_modules.get((file, params)) if unit.is_layout else None):
        check_params(unit, file, params, span)
        prefix = f"{frame.module.prefix}{frame.declaring or 'module'}."
        imports = (("imported from", span), *frame.module.imports)
        module = new_module(unit, file, params, prefix, imports)
        if unit.is_layout:
            unit.layout_modules[file, params] = module
    return Value(types.MODULE, module)


@builtin("import_comptime_value", 2)
def _import_comptime_value(call: Call) -> Value:
    path = find_path(call.file_name(1), _sources(call))
    try:
        data = json.loads(read_bytes(path))
    except ValueError as error:
        raise call.error(1, f"{path} is not JSON: {error}") from None
    type_ = call.type(0)
    try:
        return _from_json(call.frame, data, type_)
    except InputError as error:
        raise call.error(1, f"in {path}: {error}") from None


def _from_json(frame: Frame, data: Any, to: Any) -> Value:
    match data:
        case bool():
            value = boolean(data)
        case int() if isinstance(to, types.Float):
            value = convert(frame, whole(data), types.COMPTIME_FLOAT)
        case int():
            value = color(frame.unit.arch, data) if to is types.COLOR else whole(data)
        case float() if isinstance(to, types.Integer) and data.is_integer():
            value = whole(int(data))  # JSON has one kind of number
        case float():
            value = Value(types.COMPTIME_FLOAT, numbers.to_bits(types.COMPTIME_FLOAT, data))
        case str():
            value = Value(types.STRING, data.encode(errors="replace"))
        case list() if isinstance(to, types.Array):
            return from_parts(
                frame, None, [_from_json(frame, each, to.element) for each in data], to
            )
        case dict():
            members = dict(_member(frame, *each, to) for each in data.items())
            if len(members) < len(data):
                raise InputError("two labels of a JSON object have the same name")
            value = record(**members)
        case _:
            raise InputError(f"expected {to}, but the JSON has {json.dumps(data)[:40]}")
    return coerce(frame, value, to)


def _member(frame: Frame, label: str, data: Any, owner: Any) -> tuple[str, Value]:
    """A named struct gives its fields' types. Otherwise each label does, as in "a:[8]i16"."""
    if isinstance(owner, types.Record) and label in owner.positions:
        return label, _from_json(frame, data, owner.types[owner.positions[label]])
    match = _LABEL.fullmatch(label)
    named = match and predefined(match[3])
    if not (match and named and named.type is types.TYPE):
        raise InputError(f'a JSON label must be a name and a type, as in "a:[8]i16", not {label!r}')
    type_ = types.array((int(match[2]),), named.value.data) if match[2] else named.value.data
    try:
        return match[1], _from_json(frame, data, type_)
    except InputError as error:
        raise InputError(f'under "{label}": {error}') from None
