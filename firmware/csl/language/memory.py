"""Values in memory at run time. A pointer here is an LLVM operand."""

from collections.abc import Iterator
from typing import Any

from waferlab.firmware.csl import types
from waferlab.firmware.csl.codegen.ir import MAYBE_VOLATILE
from waferlab.firmware.csl.language import constants
from waferlab.firmware.csl.language.frame import Frame
from waferlab.firmware.csl.late.number import Late
from waferlab.firmware.csl.late.values import key
from waferlab.firmware.csl.values import Value
from waferlab.firmware.errors import InputError

_FEW = 4  # elements, which are quicker to store than to copy


def computed(frame: Frame, type_: types.Type, instruction: str) -> Value:
    frame.unit.check_half(type_)
    return Value(type_, frame.code.value(instruction), False)


def slot(frame: Frame, type_: types.Type, alignment: int = 1) -> str:
    frame.unit.check_half(type_)
    if type_.size is None:
        raise InputError(f"a value of type {type_} exists only at comptime")
    if isinstance(type_, types.Array):
        alignment = max(alignment, 4)
    return str(frame.code.slot(type_.size, max(alignment, type_.alignment)))


def advanced(frame: Frame, pointer: str, offset: int | str | Late) -> str:
    if type(offset) is Late:
        offset = constants.operand(frame.unit, Value(types.I32, offset))
    if offset == 0:
        return pointer
    return str(frame.code.value(f"getelementptr i8, ptr {pointer}, i32 {offset}"))


def _in_memory(type_: Any) -> str:
    """The LLVM type that fills a scalar's bytes."""
    return f"i{8 * type_.size}" if type_.llvm[0] == "i" else str(type_.llvm)


def _care(type_: types.Type, indirect: bool) -> str:
    """A register must be read and written whole, and each time."""
    return MAYBE_VOLATILE if indirect and type_.size == 2 else ""


def load(frame: Frame, type_: Any, pointer: str, indirect: bool = False) -> Value:
    if type_.size is None:
        raise InputError(f"a value of type {type_} cannot be read from memory")
    if types.is_empty(type_):
        return Value(type_, 0)
    if isinstance(type_, types.Struct):
        places = zip(type_.types, type_.offsets, strict=True)
        fields = [load(frame, each, advanced(frame, pointer, offset)) for each, offset in places]
        return Value(type_, tuple(fields), not fields)
    if type_.llvm is None:
        _copy(frame, type_, copy := slot(frame, type_), pointer)
        return Value(type_, copy, False)
    stored, care = _in_memory(type_), _care(type_, indirect)
    value = computed(frame, type_, f"load {care}{stored}, ptr {pointer}, align {type_.alignment}")
    if stored == type_.llvm:
        return value
    return computed(frame, type_, f"trunc {stored} {value.data} to {type_.llvm}")


def store(frame: Frame, value: Value, pointer: str, indirect: bool = False) -> None:
    type_, data, known = value
    code = frame.code
    if type_.size is None:
        raise InputError(f"a value of type {type_} exists only at comptime")
    if types.is_empty(type_):
        return
    if type_.llvm:
        stored, text = _in_memory(type_), constants.operand(frame.unit, value)
        if stored != type_.llvm:
            text = code.value(f"zext {type_.llvm} {text} to {stored}")
        care = _care(type_, indirect)
        code.emit(f"store {care}{stored} {text}, ptr {pointer}, align {type_.alignment}")
    elif isinstance(data, str):
        _copy(frame, type_, pointer, data)
    elif isinstance(type_, types.Union):
        if data[1].type.size < type_.size:
            _clear(frame, type_, pointer)
        store(frame, data[1], pointer)
    elif isinstance(type_, types.Struct):
        for field, offset in zip(data, type_.offsets, strict=True):
            store(frame, field, advanced(frame, pointer, offset))
    elif type_.count > _FEW and (keys := key(data)).count(keys[0]) == type_.count:
        _fill(frame, type_, pointer, data[0])
    elif type_.count > _FEW and known:
        _copy(frame, type_, pointer, constants.anonymous(frame.unit, value))
    else:
        for position, element in enumerate(data):
            store(frame, element, advanced(frame, pointer, position * type_.element.size))


def _clear(frame: Frame, type_: types.Type, pointer: str) -> None:
    target = f"ptr align {type_.alignment} {pointer}"
    frame.code.intrinsic("void", "memset.p0.i32", target, "i8 0", f"i32 {type_.size}", "i1 0")


def _fill(frame: Frame, array: Any, pointer: str, element: Value) -> None:
    """A loop, so that neither the code nor the image grows with the array."""
    if not array.size or (element.known and constants.is_zero(element)):
        _clear(frame, array, pointer)
        return
    code = frame.code
    store(frame, Value(types.U32, 0), counter := slot(frame, types.U32))
    top, end = code.enter(code.new_block()), code.new_block()
    offset = load(frame, types.U32, counter).data
    store(frame, element, advanced(frame, pointer, offset))
    store(
        frame, done := computed(frame, types.U32, f"add i32 {offset}, {element.type.size}"), counter
    )
    is_last = code.value(f"icmp eq i32 {done.data}, {array.size}")
    code.end(f"br i1 {is_last}, label {end.label}, label {top.label}")
    code.block = end


def _copy(frame: Frame, type_: types.Type, target: str, source: str) -> None:
    ends = (f"ptr align {type_.alignment} {each}" for each in (target, source))
    frame.code.intrinsic("void", "memcpy.p0.p0.i32", *ends, f"i32 {type_.size}", "i1 0")


def spilled(frame: Frame, value: Value) -> str:
    """A pointer to a copy of the value, which must only be read."""
    if value.known and value.type.size is not None:
        return constants.anonymous(frame.unit, value)
    if value.type.llvm is None and isinstance(value.data, str):
        return value.data
    store(frame, value, pointer := slot(frame, value.type))
    return pointer


def passed(frame: Frame, value: Value) -> Iterator[str]:
    """The operands that carry an argument: a struct's are its fields', and an array's a pointer."""
    if isinstance(value.type, types.Struct):
        for field in value.data:
            yield from passed(frame, field)
    elif value.type.llvm:
        yield constants.typed(frame.unit, value)
    elif not types.is_empty(value.type):
        yield f"ptr {spilled(frame, value)}"


def received(type_: types.Type, parameters: list[str]) -> Value:
    """The value that `passed` brings. Its LLVM parameters are added to the list."""
    if isinstance(type_, types.Struct):
        fields = [received(each, parameters) for each in type_.types]
        return Value(type_, tuple(fields), not fields)
    if types.is_empty(type_):
        return Value(type_, 0)
    name = f"%p{len(parameters)}"
    parameters.append(f"{type_.llvm or 'ptr'} {name}")
    return Value(type_, name, False)
