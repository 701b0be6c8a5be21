"""Expressions that name where a value is: variables, their parts, and what pointers point to."""

from __future__ import annotations

from typing import Any, NamedTuple

from waferlab.firmware.csl import syntax, types
from waferlab.firmware.csl.language import constants, memory
from waferlab.firmware.csl.language.conversions import bits_of, convert, with_bits
from waferlab.firmware.csl.language.frame import Frame, Function, evaluates
from waferlab.firmware.csl.language.modules import PREDEFINED, global_variable, predefined
from waferlab.firmware.csl.language.operators import binary
from waferlab.firmware.csl.language.type_expressions import pointer_type
from waferlab.firmware.csl.needs import require
from waferlab.firmware.csl.types import I32, Type
from waferlab.firmware.csl.values import Address, Reference, Storage, Value, Variable, whole
from waferlab.firmware.diagnostics import suggestion
from waferlab.firmware.errors import InputError

_HELD = (Storage.CONSTANT, Storage.COMPTIME)  # the compiler has their values


class Bits(NamedTuple):
    """A field of a packed struct or union."""

    owner: Place
    offset: int


class Place(NamedTuple):
    type: Any
    at: Reference | Address | Bits | str  # a string is an LLVM pointer
    const: bool
    indirect: bool = False  # reached through a pointer


def variable_named(frame: Frame, node: syntax.Name) -> Variable:
    name, module = node.text, frame.module
    variable = frame.locals.get(name) or module.variables.get(name)
    if not variable and name in module.file.declarations:
        return global_variable(frame.unit, module, name, node.span)
    if variable := variable or predefined(name):
        return variable
    names = [*frame.locals, *module.file.declarations, *PREDEFINED]
    raise InputError(f"nothing is named {name}{suggestion(name, names)}")


def place_of_variable(variable: Variable) -> Place:
    if variable.storage is Storage.STACK:
        return Place(variable.type, variable.value.data, False)
    const = variable.storage is Storage.CONSTANT or variable.read_only
    return Place(variable.type, Reference(variable), const)


def temporary(value: Value) -> Place:
    return Place(value.type, Reference(Variable("", value.type, Storage.CONSTANT, value)), True)


def locate(frame: Frame, node: syntax.Node) -> Place:
    """Where the value of any expression is."""
    try:
        match node:
            case syntax.Name():
                return place_of_variable(variable_named(frame, node))
            case syntax.Member():
                return member(frame, locate(frame, node.owner), node.name, node)
            case syntax.Index():
                return _indexed(frame, locate(frame, node.owner), node.indices)
            case syntax.Dereference():
                return pointed_to(frame.evaluate(node.pointer))
            case syntax.BuiltinCall(name="field", arguments=[owner, name]):
                text = frame.at_comptime(name)
                if text.type is not types.STRING:
                    raise frame.error(name, f"expected comptime_string, not {text.type}")
                return member(frame, locate(frame, owner), text.data.decode(errors="replace"), node)
    except InputError as error:
        raise frame.error(node, error) from None
    return temporary(frame.evaluate(node))


@evaluates(syntax.Name)
def _name(frame: Frame, node: syntax.Name, _: Type | None) -> Value:
    variable = variable_named(frame, node)
    if variable.storage is Storage.CONSTANT and variable.value.known:
        return variable.value
    return load(frame, place_of_variable(variable))


@evaluates(syntax.Member)
@evaluates(syntax.Index)
@evaluates(syntax.Dereference)
def _part(frame: Frame, node: syntax.Node, _: Type | None) -> Value:
    return load(frame, locate(frame, node))


@evaluates(syntax.AddressOf)
def _address_of(frame: Frame, node: syntax.AddressOf, _: Type | None) -> Value:
    place = locate(frame, node.operand)
    if isinstance(place.type, types.Signature) or place.type is types.GENERIC:
        function = load(frame, place).data
        if place.type is types.GENERIC or function.declaration.inlining == "inline":
            raise InputError("a generic or inline function has no address")
        return Value(types.pointer(place.type, False, True), function)
    if isinstance(place.at, Reference) and not place.at.variable.name:
        raise InputError("only a variable has an address")
    pointer_type(place.type, False, place.const)
    return address_of(frame, place)


def address_of(frame: Frame, place: Place) -> Value:
    at, type_ = place.at, types.pointer(place.type, False, place.const)
    if isinstance(at, Bits):
        raise InputError("a field of a packed type has no address")
    if isinstance(at, Reference):
        variable = at.variable
        if variable.storage is Storage.COMPTIME and not (frame.comptime or frame.code.discarded):
            raise InputError(f"{variable.name} exists only at comptime, so it has no address")
        in_image = variable.value.known and not (at.path and variable.type.size is None)
        if variable.storage is Storage.CONSTANT and not in_image:
            at = _in_a_copy(frame, at)
    if isinstance(at, str) and frame.comptime:
        raise InputError("this address is not known at comptime")
    return Value(type_, at, not isinstance(at, str))


def _in_a_copy(frame: Frame, at: Reference) -> Reference | str:
    """A part of a const that is not in the image. An element keeps its array round it."""
    variable, path = at
    for depth in range(len(path) + 1):
        value = variable.read(path[:depth])
        if isinstance(value.type, types.Array) and value.type.size is not None:
            break
    copy = Variable(variable.name, value.type, Storage.CONSTANT, value)
    if value.known:
        copy = frame.unit.copies.setdefault(Reference(variable, path[:depth]), copy)
        return Reference(copy, path[depth:])
    offset = Reference(copy, path[depth:]).as_address().offset
    return memory.advanced(frame, pointer_to(frame, Reference(copy)), offset)


def pointer_to(frame: Frame, at: Any) -> str:
    """An LLVM pointer to a place, or to a copy if only the compiler holds its value."""
    if frame.comptime:
        name = at.variable.name if isinstance(at, Reference) else ""
        raise InputError(
            f"{name or 'this'} exists only at run time, so comptime code cannot use it"
        )
    if isinstance(at, str):
        return at
    if isinstance(at, Reference) and at.variable.storage in _HELD:
        variable = at.variable
        if not (variable.storage is Storage.CONSTANT and variable.value.known and variable.name):
            return memory.spilled(frame, variable.read(at.path))
        if variable.type.size is None:
            at = _in_a_copy(frame, at)
    return constants.pointer(frame.unit, at)


def load(frame: Frame, place: Place) -> Value:
    at = place.at
    if isinstance(at, Reference) and at.variable.storage in _HELD:
        value = at.variable.read(at.path)
        if frame.comptime and not value.known:
            raise InputError(f"{at.variable.name or 'this'} is not known at comptime")
        if at.variable.storage is Storage.COMPTIME:
            frame.unit.spend_on(value.type)
        return value
    if isinstance(at, Bits):
        return bits_of(frame, load(frame, at.owner), at.offset, place.type)
    return memory.load(frame, place.type, pointer_to(frame, at), place.indirect)


def store(frame: Frame, place: Place, value: Value) -> None:
    at = place.at
    if isinstance(at, Bits):
        store(frame, at.owner, with_bits(frame, load(frame, at.owner), at.offset, value))
    elif isinstance(at, Reference) and at.variable.storage is Storage.COMPTIME:
        variable = at.variable
        depth, targets = variable.flow
        if not value.known:
            raise InputError(f"the comptime var {variable.name} needs a value known at comptime")
        if frame.depth > depth or any(each.exits for each in frame.targets[targets:]):
            cause = "cannot change in code that may or may not run"
            raise InputError(f"the comptime var {variable.name} {cause}")
        variable.write(at.path, value)
    else:
        memory.store(frame, value, pointer_to(frame, at), place.indirect)


def pointed_to(pointer: Value) -> Place:
    type_ = pointer.type
    if not isinstance(type_, types.Pointer) or type_.many:
        hint = "; write [0]" if isinstance(type_, types.Pointer) else ""
        raise InputError(f".* needs a pointer to one value, not {type_}{hint}")
    if isinstance(pointer.data, Function):
        return temporary(Value(type_.target, pointer.data))
    return Place(type_.target, pointer.data, type_.const, indirect=True)


def _actual(frame: Frame, place: Place, node: syntax.Node | None) -> Place:
    """With the type of the struct that a comptime_struct holds, and through a pointer to one."""
    type_ = place.type
    if type_ is types.ANY_STRUCT:
        return place._replace(type=load(frame, place).type)
    if isinstance(type_, types.Pointer) and not type_.many:
        frame.forbidden(f"anything but .* on a {type_}", "write .* after the pointer", node)
        return pointed_to(load(frame, place))
    return place


def member(frame: Frame, owner: Place, name: str, node: syntax.Node) -> Place:
    owner = _actual(frame, owner, node)
    type_ = owner.type
    if type_ is types.MODULE:
        module = load(frame, owner).data
        if name in (names := module.file.declarations):
            return place_of_variable(global_variable(frame.unit, module, name, node.span))
        raise InputError(f"the module {module.file.name} has no {name}{suggestion(name, names)}")
    if type_ is types.TYPE and isinstance(enum := load(frame, owner).data, types.Enum):
        if name in enum.members:
            return temporary(Value(enum, enum.members[name]))
        require(frame.unit.arch, name, *enum.absent.get(name, ()))
        raise InputError(f"{enum} has no member {name}{suggestion(name, enum.members)}")
    if not isinstance(type_, types.Record) or isinstance(type_, types.Opaque):
        raise InputError(f"a value of type {type_} has no fields")
    if name not in type_.positions:
        raise InputError(f"{type_} has no field .{name}{suggestion(name, type_.positions)}")
    return part(frame, owner, type_.positions[name])


def part(frame: Frame, owner: Place, position: int) -> Place:
    """A field, or an element by its position in memory."""
    whole_type, at = owner.type, owner.at
    is_array = isinstance(whole_type, types.Array)
    type_ = whole_type.element if is_array else whole_type.types[position]
    if isinstance(whole_type, types.Packed):
        return Place(type_, Bits(owner, whole_type.offsets[position]), owner.const)
    if isinstance(at, Reference) and not _needs_memory(frame, at, whole_type, position):
        return Place(type_, Reference(at.variable, (*at.path, position)), owner.const)
    offset = position * type_.size if is_array else whole_type.offsets[position]
    return _moved(frame, owner, type_, whole(offset))


def _needs_memory(frame: Frame, at: Reference, type_: Type, position: int) -> bool:
    """Whether the compiler lacks the part: it is in a copy, or is another field of a union."""
    variable = at.variable
    if not variable.value.known and isinstance(variable.read(at.path).data, str):
        return True
    if not isinstance(type_, types.Union) or type_.size is None or frame.comptime:
        return False
    return variable.storage in _HELD and variable.read(at.path).data[0] != position


def _moved(frame: Frame, owner: Place, type_: Type, offset: Value) -> Place:
    at = owner.at
    if isinstance(at, Reference) and at.variable.storage is Storage.COMPTIME:
        owner = owner._replace(const=True)  # run-time code has only a copy
    if isinstance(at, Address) and offset.known:
        return owner._replace(type=type_, at=Address(at.variable, at.offset + offset.data))
    return owner._replace(type=type_, at=memory.advanced(frame, pointer_to(frame, at), offset.data))


def element(frame: Frame, array: Place, position: Value) -> Place:
    if position.known:
        return part(frame, array, position.data)
    return _beyond(frame, array, array.type.element, position)


def _beyond(frame: Frame, start: Place, type_: Type, position: Value) -> Place:
    if type_.size is None:
        raise InputError(f"an index into values of type {type_} must be known at comptime")
    offset = binary(frame, convert(frame, position, I32), "*", whole(type_.size))
    return _moved(frame, start, type_, offset)


def _indexed(frame: Frame, owner: Place, nodes: list[syntax.Node]) -> Place:
    owner = _actual(frame, owner, next(iter(nodes), None))
    type_ = owner.type
    if isinstance(type_, types.Array):
        return element(frame, owner, _position(frame, type_, type_.dimensions, nodes))
    if isinstance(type_, types.Pointer):
        return _from_pointer(frame, load(frame, owner), _position(frame, type_, (None,), nodes))
    if type(type_) is types.Struct and not type_.names:
        position = _position(frame, type_, (len(type_.types),), nodes)
        if not position.known:
            raise InputError("an index into a tuple must be known at comptime")
        return part(frame, owner, position.data)
    raise InputError(f"a value of type {type_} cannot be indexed")


def _position(
    frame: Frame, owner: Type, sizes: tuple[int | None, ...], nodes: list[syntax.Node]
) -> Value:
    if len(nodes) != len(sizes):
        raise InputError(
            f"this takes {len(sizes)} {'indices' if sizes[1:] else 'index'}, not {len(nodes)}"
        )
    position = None
    for size, node in zip(sizes, nodes, strict=True):
        index = frame.evaluate(node)
        if not isinstance(index.type, types.Integer):
            raise frame.error(node, f"an index must be an integer, not {index.type}")
        if index.known and size is not None and not 0 <= index.data < size:
            raise frame.error(node, f"the index {index.data} is outside 0 to {size - 1}")
        if not index.known and index.type.bits > types.POINTER_BITS:
            index = _within_addresses(frame, index, owner)
        if position is not None and size is not None:
            rows = binary(frame, convert(frame, position, I32), "*", whole(size))
            index = binary(frame, rows, "+", convert(frame, index, I32))
        position = index
    assert position is not None
    return position


def _within_addresses(frame: Frame, index: Value, owner: Type) -> Value:
    """A wafer's addresses have 16 bits, and programs count on an index losing the rest."""
    if isinstance(owner, types.Pointer) and owner.target.size != 1:
        return convert(frame, index, types.I16)
    if isinstance(owner, types.Pointer) and index.type.signed:
        return index  # among bytes, 16 bits cannot tell a step back from a long step on
    return convert(frame, index, types.U16)


def _from_pointer(frame: Frame, pointer: Value, position: Value) -> Place:
    type_, at = pointer.type, pointer.data
    if isinstance(at, Reference):
        if position.known:
            *path, first = at.path
            array = at.variable.type_at(path)
            if not 0 <= first + position.data < array.count:
                raise InputError(
                    f"the index {position.data} is outside {at.variable.name}, a {array}"
                )
            found = Reference(at.variable, (*path, first + position.data))
            return Place(type_.target, found, type_.const)
        at = at.as_address()
    return _beyond(frame, Place(type_.target, at, type_.const, True), type_.target, position)
