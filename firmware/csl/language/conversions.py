"""Conversions that a program asks for: of a number's value, and of its bits."""

from typing import Any

from waferlab.firmware.csl import numbers, types
from waferlab.firmware.csl.language import wide
from waferlab.firmware.csl.language.constants import operand, typed
from waferlab.firmware.csl.language.frame import Frame
from waferlab.firmware.csl.language.memory import computed
from waferlab.firmware.csl.types import BF16, BOOL, F32, U16, U32, Float, Integer, Type
from waferlab.firmware.csl.values import Address, Value, boolean
from waferlab.firmware.errors import InputError

_ONE_BIT = types.integer(1, False)


def is_numeric(type_: Type) -> bool:
    return type_ is BOOL or isinstance(type_, Integer | Float | types.Enum)


def convert(frame: Frame, value: Value, to: Any) -> Value:
    """`@as`, between numeric types. Integers wrap, and floats saturate as they become integers."""
    source: Any = value.type
    if source is to:
        return value
    if source is BOOL:
        return convert(frame, value._replace(type=_ONE_BIT), to)
    if isinstance(source, types.Enum):
        return convert(frame, value._replace(type=source.base), to)
    if isinstance(to, types.Enum):
        number = convert(frame, value, to.base)
        if number.known and number.data not in to.members.values():
            raise InputError(f"no member of {to} has the value {number.data}")
        return number._replace(type=to)
    if BF16 in (source, to) and F32 not in (source, to) and source is not types.COMPTIME_FLOAT:
        return convert(frame, convert(frame, value, F32), to)
    if value.known:
        return _convert_known(value, to)
    if types.is_empty(to):
        return Value(to, 0)
    frame.unit.check_half(to)
    if to.llvm is None:
        raise InputError(f"a value that is not known at comptime cannot become a {to}")
    if isinstance(source, Integer):
        return _from_integer(frame, value, to)
    return _from_float(frame, value, to)


def _convert_known(value: Value, to: Any) -> Value:
    is_float = isinstance(value.type, Float)
    number = numbers.to_float(value.type, value.data) if is_float else value.data
    if to is BOOL:
        return boolean(number != 0)
    if isinstance(to, Float):
        return Value(to, numbers.to_bits(to, number))
    return Value(to, numbers.to_integer(to, number) if is_float else to.wrap(number))


def _cast(frame: Frame, instruction: str, value: Value, to: Type) -> Value:
    if value.type.llvm == to.llvm:
        return value._replace(type=to)
    return computed(frame, to, f"{instruction} {typed(frame.unit, value)} to {to.llvm}")


def _from_integer(frame: Frame, value: Value, to: Any) -> Value:
    source = value.type
    if to is BOOL:
        return computed(frame, BOOL, f"icmp ne {typed(frame.unit, value)}, 0")
    if isinstance(to, Float) and source.bits > wide.LLVM_BITS:
        return convert(frame, Value(F32, wide.to_single(frame.code, source, value.data), False), to)
    if isinstance(to, Float):
        return _cast(frame, "sitofp" if source.signed else "uitofp", value, to)
    widening = "sext" if source.signed else "zext"
    return _cast(frame, widening if to.bits > source.bits else "trunc", value, to)


def _from_float(frame: Frame, value: Value, to: Any) -> Value:
    if value.type is BF16:
        word = _cast(frame, "zext", value, U32)
        return bitcast(frame, computed(frame, U32, f"shl i32 {word.data}, 16"), F32)
    if to is BF16:
        return _rounded_to_bf16(frame, value)
    if to is BOOL:
        return computed(frame, BOOL, f"fcmp une {typed(frame.unit, value)}, 0.0")
    if isinstance(to, Float):
        return _cast(frame, "fpext" if to is F32 else "fptrunc", value, to)
    if to.bits > wide.LLVM_BITS:
        return Value(to, wide.from_single(frame.code, convert(frame, value, F32).data, to), False)
    name = f"fpto{'s' if to.signed else 'u'}i.sat.{to.llvm}.f32"
    single = typed(frame.unit, convert(frame, value, F32))
    return Value(to, frame.code.intrinsic(to.llvm, name, single), False)


def _rounded_to_bf16(frame: Frame, single: Value) -> Value:
    emit, bits = frame.code.value, bitcast(frame, single, U32).data
    odd = emit(f"and i32 {emit(f'lshr i32 {bits}, 16')}, 1")
    raised = emit(f"add i32 {emit(f'add i32 {bits}, 32767')}, {odd}")
    rounded = emit(f"trunc i32 {emit(f'lshr i32 {raised}, 16')} to i16")
    is_nan = emit(f"fcmp uno float {operand(frame.unit, single)}, 0.0")
    return computed(frame, BF16, f"select i1 {is_nan}, i16 {BF16.format.nan}, i16 {rounded}")


def bitcast(frame: Frame, value: Value, to: Any) -> Value:
    source = value.type
    if types.is_empty(source) and types.is_empty(to):
        return Value(to, 0)
    if (
        source is types.COMPTIME_INT
        and to.bits
        and -(1 << to.bits - 1) <= value.data < 1 << to.bits
    ):
        value = Value(source := types.integer(to.bits, value.data < 0), value.data)
    if not source.bits or source.bits != to.bits:
        widths = [f"{each} has {each.bits or 'no fixed number'}" for each in (source, to)]
        raise InputError(f"a bitcast needs the same number of bits: {' and '.join(widths)}")
    if isinstance(source, types.Pointer):
        return _from_pointer(frame, value, to)
    if isinstance(to, types.Pointer):
        frame.unit.listing.forges_pointers = True
        address = bitcast(frame, value, U16)
        if address.known:
            return Value(to, Address(None, address.data))
        return _cast(frame, "inttoptr", address, to)
    if not value.known:
        frame.unit.check_half(to)
        return _cast(frame, "bitcast", value, to)
    reader = to.base if isinstance(to, types.Enum) else to
    bits = value.data & (1 << to.bits) - 1
    return Value(to, reader.wrap(bits) if isinstance(reader, Integer) else bits)


def _from_pointer(frame: Frame, value: Value, to: Any) -> Value:
    if isinstance(to, types.Pointer):
        return as_pointer(value, to)
    if isinstance(value.data, Address) and value.data.variable is None:
        return bitcast(frame, Value(U16, U16.wrap(value.data.offset)), to)
    if frame.comptime:
        raise InputError("a variable's address is not known as a number at comptime")
    return bitcast(frame, _cast(frame, "ptrtoint", value, U16), to)


def as_pointer(value: Value, to: types.Pointer) -> Value:
    """The same address, as a pointer of any type."""
    as_address = getattr(value.data, "as_address", None)
    return Value(to, as_address() if as_address else value.data, value.known)


def bits_of(frame: Frame, packed: Value, offset: int, type_: Type) -> Value:
    """A field of a packed struct or union."""
    if types.is_empty(type_):
        return Value(type_, 0)
    whole = types.integer(packed.type.bits, False)
    if packed.known:
        moved = Value(whole, packed.data >> offset)
    else:
        moved = computed(frame, whole, f"lshr {typed(frame.unit, packed)}, {offset}")
    return bitcast(frame, convert(frame, moved, types.integer(type_.bits, False)), type_)


def with_bits(frame: Frame, packed: Value, offset: int, field: Value) -> Value:
    """A packed struct or union, with one field changed."""
    type_, width = packed.type, field.type.bits
    if not width:
        return packed
    bits = bitcast(frame, field, types.integer(width, False))
    bits = convert(frame, bits, types.integer(type_.bits, False))
    others = (1 << type_.bits) - 1 ^ (1 << width) - 1 << offset
    if packed.known and bits.known:
        return Value(type_, packed.data & others | bits.data << offset)
    kept = frame.code.value(f"and {typed(frame.unit, packed)}, {others}")
    moved = frame.code.value(f"shl {typed(frame.unit, bits)}, {offset}")
    return computed(frame, type_, f"or {type_.llvm} {kept}, {moved}")
