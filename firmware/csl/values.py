"""Values, known at comptime or not, and the variables that hold them."""

from __future__ import annotations

import enum
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from waferlab.firmware.csl import numbers, types
from waferlab.firmware.csl.late.group import CURRENT, now
from waferlab.firmware.csl.late.number import Late
from waferlab.firmware.csl.late.values import picked
from waferlab.firmware.csl.types import Type
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.fabric import Direction


class Value(NamedTuple):
    """What `data` is depends on the type.

    | type | known | not known |
    |---|---|---|
    | integer, bool, enum, handle | its number | an LLVM operand |
    | float, packed | its bits | an LLVM operand |
    | pointer | a Reference, an Address or a function | an LLVM operand |
    | struct | a Value for each field | the same, some not known |
    | array | a Value for each element, by rows | the same, or a pointer to a constant copy |
    | union | (a field's position, its Value) | the same, or such a pointer |

    A known number, or a known float's bits, may be a Late.
    """

    type: Any
    data: Any
    known: bool = True


NOTHING = Value(types.VOID, None)
FALSE, TRUE = Value(types.BOOL, 0), Value(types.BOOL, 1)


def boolean(condition: bool | Late) -> Value:
    if type(condition) is Late:
        return Value(types.BOOL, condition)
    return TRUE if condition else FALSE


def whole(number: int) -> Value:
    return Value(types.COMPTIME_INT, number)


def of_type(type_: Type) -> Value:
    return Value(types.TYPE, type_)


def aggregate(type_: Type, parts: Iterable[Value]) -> Value:
    data = tuple(parts)
    return Value(type_, data, all([part.known for part in data]))  # noqa: C419 (a list is faster)


def record(**fields: Value) -> Value:
    """An anonymous struct."""
    type_ = types.struct(tuple(fields) or None, tuple(each.type for each in fields.values()))
    return aggregate(type_, fields.values())


def tuple_of(parts: list[Value]) -> Value:
    return aggregate(types.struct(None, tuple(each.type for each in parts)), parts)


def fields_of(value: Value) -> dict[str, Value]:
    return dict(zip(value.type.names or (), value.data, strict=False))


def zero(type_: Type) -> Value:
    """What a variable holds if it is given nothing."""
    if isinstance(type_, types.Array):
        return Value(type_, (zero(type_.element),) * type_.count)
    if isinstance(type_, types.Struct):
        return aggregate(type_, map(zero, type_.types))
    if isinstance(type_, types.Union):
        return Value(type_, (0, zero(type_.types[0])))
    if isinstance(type_, types.Pointer):
        return Value(type_, Address(None, 0))
    if type_.bits or isinstance(type_, types.Integer | types.Float):
        return Value(type_, 0)
    if type_ is types.ANY_STRUCT:
        return record()
    raise InputError(f"a variable of type {type_} needs a value")


class Storage(enum.Enum):
    CONSTANT = enum.auto()  # holds its value, which may not be known
    COMPTIME = enum.auto()  # holds its latest value
    GLOBAL = enum.auto()  # holds its first value
    STACK = enum.auto()  # holds a pointer to its slot


@dataclass(slots=True, eq=False)
class Variable:
    name: str
    type: Type
    storage: Storage
    value: Value
    alignment: int = 1
    is_global: bool = False
    read_only: bool = False  # an extern const, whose value is not known
    flow: tuple[int, int] = (0, 0)  # its frame's run-time branches and jump targets, at its birth
    section: int | None = None  # the address at which `cslc` starts its `linksection`
    _elements: list[Value] | None = None  # so that filling an array does not copy it each time
    _born: int = field(default_factory=now)

    def read(self, path: tuple[int, ...]) -> Value:
        """The part of `value` to which the positions in `path` lead."""
        if self._elements is None:
            value = self.value
        elif path:
            value, path = picked(self._elements, path[0]), path[1:]
        else:
            self.value = value = Value(self.value.type, tuple(self._elements))
            self._elements = None
        for position in path:
            value = _part(value, position)
        return value

    def detached(self) -> Variable:
        """One with the same value, whose changes at comptime do not reach this."""
        if self.storage is not Storage.COMPTIME:
            return self
        return Variable(self.name, self.type, self.storage, self.read(()))

    def type_at(self, path: Sequence[int]) -> Any:
        """The type of the part to which `path` leads."""
        type_: Any = self.type
        for depth, position in enumerate(path):
            if type_ is types.ANY_STRUCT:
                type_ = self.read(tuple(path[:depth])).type
            type_ = type_.element if isinstance(type_, types.Array) else type_.types[position]
        return type_

    def write(self, path: tuple[int, ...], value: Value) -> None:
        way = (group := CURRENT.get()) and group.path
        if way and self._born < way.born and self not in way.written:
            way.written[self] = self.read(())
        if path and isinstance(self.type, types.Array):
            if self._elements is None:
                self._elements = list(self.value.data)
            self._elements[path[0]] = _with(self._elements[path[0]], path[1:], value)
        else:
            self.value, self._elements = _with(self.value, path, value), None

    def swap(self, value: Value) -> Value:
        """Undo writes, by putting back what it held. Returns what they left."""
        left, self.value = self.read(()), value
        return left


def hidden_global(type_: Type) -> Variable:
    """A variable of the compiler's own, which starts as zero."""
    return Variable("", type_, Storage.GLOBAL, zero(type_))


def _part(value: Value, position: int) -> Value:
    is_union = isinstance(value.type, types.Union)
    held: tuple[int, Value] = value.data if is_union else (position, picked(value.data, position))
    active, part = held
    if is_union and active != position:
        names = value.type.names
        raise InputError(f"this union holds its field {names[active]}, not {names[position]}")
    return part


def _with(value: Value, path: tuple[int, ...], part: Value) -> Value:
    if not path:
        return part
    at = operator.index(path[0])
    changed = _with(_part(value, at), path[1:], part)
    if isinstance(value.type, types.Union):
        return Value(value.type, (at, changed))
    return Value(value.type, (*value.data[:at], changed, *value.data[at + 1 :]))


class Reference(NamedTuple):
    """A part of a variable, which comptime code can read and write."""

    variable: Variable
    path: tuple[int, ...] = ()

    def as_address(self) -> Address:
        type_: Any = self.variable.type
        offset = 0
        if type_.size is None:
            raise InputError(f"{self.variable.name} has no address, since its type is {type_}")
        for position in self.path:
            if isinstance(type_, types.Array):
                type_ = type_.element
                offset += position * type_.size
            else:
                offset += type_.offsets[position]
                type_ = type_.types[position]
        return Address(self.variable, offset)


class Address(NamedTuple):
    """Bytes from the start of a variable, a function or memory. Only run-time code follows it."""

    variable: Any
    offset: int


def show(value: Value) -> str:
    """A known value, much as it would be written."""
    type_, data = value.type, value.data
    if type_ is types.BOOL:
        return "true" if data else "false"
    if type_ is types.DIRECTION and data < len(Direction):
        return Direction(data).name
    if type_ is types.STRING:
        return str(data.decode(errors="replace"))
    if isinstance(type_, types.Float):
        return repr(numbers.to_float(type_, data))
    if isinstance(type_, types.Enum):
        return next((name for name, each in type_.members.items() if each == data), str(data))
    if isinstance(type_, types.Handle):
        return f"{type_}({data})"
    if isinstance(type_, types.Array):
        return f"{type_}{{{', '.join(map(show, data))}}}"
    if isinstance(type_, types.Struct):
        named = [f".{name} = {show(each)}" for name, each in fields_of(value).items()]
        return f".{{{', '.join(named or map(show, data))}}}"
    if isinstance(type_, types.Integer | types.Packed) or type_ is types.TYPE:
        return str(data)
    return "{}" if type_ is types.VOID else f"<{type_}>"
