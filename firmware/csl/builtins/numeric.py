"""Builtins that convert numbers and pointers, and the core's own arithmetic."""

from waferlab.firmware.csl import numbers, types
from waferlab.firmware.csl.builtins.handles import checked
from waferlab.firmware.csl.builtins.registers import check_present
from waferlab.firmware.csl.builtins.registry import Call, builtin
from waferlab.firmware.csl.language.coercion import coerce, common_type, fits
from waferlab.firmware.csl.language.constants import typed
from waferlab.firmware.csl.language.conversions import as_pointer, bitcast, convert, is_numeric
from waferlab.firmware.csl.values import Value, show
from waferlab.firmware.errors import InputError

_LLVM_SUFFIX = {types.F16: "f16", types.F32: "f32"}


@builtin("as", 2)
def _as(call: Call) -> Value:
    to = call.type(0)
    value = call.frame.evaluate(call.node.arguments[1], to)
    source = value.type
    if not (is_numeric(to) and is_numeric(source)):
        return coerce(call.frame, value, to)
    if source is not to and isinstance(source, types.Enum) and isinstance(to, types.Enum):
        raise InputError("one enum cannot become another; convert it to an integer first")
    result, range_ = convert(call.frame, value, to), getattr(to, "base", to)
    is_literal = source in (types.COMPTIME_INT, types.COMPTIME_FLOAT)
    if is_literal and to is not types.BOOL and not fits(value, range_):
        call.unit.session.warn(
            call.node.span,
            lambda: f"{show(value)[:40]} does not fit in {range_}, and becomes {show(result)[:40]}",
        )
    return result


@builtin("bitcast", 2)
def _bitcast(call: Call) -> Value:
    value, to = call.value(1), call.type(0)
    if isinstance(to, types.Pointer) and not isinstance(value.type, types.Integer | types.Pointer):
        raise call.error(1, f"a pointer is made from an integer, not {value.type}")
    if isinstance(to, types.Pointer) and isinstance(value.type, types.Integer) and value.known:
        check_present(call.unit.arch, value.data)
    return checked(call.unit.arch, bitcast(call.frame, value, to))


@builtin("ptrcast", 2)
def _ptrcast(call: Call) -> Value:
    to = call.type(0, types.Pointer, "a pointer type")
    value = call.value(1, types.Pointer, wanted="a pointer")
    call.unit.check_half(to)
    if call.frame.comptime:
        call.frame.forbidden("@ptrcast at comptime", "cast where the pointer is used", call.node)
    return value if value.type is to else as_pointer(value, to)


@builtin("get_int", 1)
def _get_int(call: Call) -> Value:
    value = call.value(0)
    type_ = value.type
    if isinstance(type_, types.Integer):
        return value
    if isinstance(type_, types.Enum):
        return value._replace(type=type_.base)
    if not isinstance(type_, types.Handle):
        raise call.error(0, f"a value of type {type_} has no number")
    return value._replace(type=types.U16)


@builtin("tile_sqrt", 1)
def _square_root(call: Call) -> Value:
    value = call.value(0, *_LLVM_SUFFIX)
    if not value.known:
        return _intrinsic(call, "sqrt", [value])
    return Value(value.type, numbers.square_root(value.type, value.data))


@builtin("tile_fma", 3)
def _multiply_add(call: Call) -> Value:
    given = [call.value(at) for at in range(3)]
    if (type_ := common_type(given)) not in _LLVM_SUFFIX:
        raise InputError(f"@tile_fma needs f16 or f32, not {type_}")
    values = [coerce(call.frame, each, type_) for each in given]
    if not all(each.known for each in values):
        return _intrinsic(call, "fma", values)
    return Value(type_, numbers.multiply_add(type_, *(each.data for each in values)))


def _intrinsic(call: Call, name: str, values: list[Value]) -> Value:
    type_, operands = values[0].type, (typed(call.unit, each) for each in values)
    result = call.frame.code.intrinsic(type_.llvm, f"{name}.{_LLVM_SUFFIX[type_]}", *operands)
    return Value(type_, result, False)
