"""Making and changing DSDs. One is a struct of what its DSR will need."""

from functools import reduce
from typing import Any

from waferlab.firmware.csl import types
from waferlab.firmware.csl.builtins.handles import NO_COLOR, check_number
from waferlab.firmware.csl.builtins.registry import Call, builtin
from waferlab.firmware.csl.builtins.threads import priority
from waferlab.firmware.csl.language import constants, memory, places
from waferlab.firmware.csl.language.conversions import as_pointer, convert
from waferlab.firmware.csl.language.frame import Frame
from waferlab.firmware.csl.language.operators import binary
from waferlab.firmware.csl.language.tensor_access import MOST_DIMENSIONS, base_pointer, narrowed
from waferlab.firmware.csl.settings import Settings
from waferlab.firmware.csl.types import ADDRESS, CIRCBUF, FABIN, FABOUT, I16, MEM1D, MEM4D, U16, U32
from waferlab.firmware.csl.values import Address, Value, aggregate, fields_of, whole, zero
from waferlab.firmware.errors import InputError
from waferlab.firmware.layout import Layout
from waferlab.firmware.wse import fabric
from waferlab.firmware.wse.instructions import EXTENT_BITS, LOOPS, Wavelets, Zero

# A DSD's `options`. With `binds`, its color is bound to its input queue when it is used.
OPTIONS = Layout(indexed=1, control=1, advance=1, wavelets=2, zero=2, binds=1, priority=2)

_PATTERN = ("base_address", "offset", "stride", "extent")
_FABRIC = ("extent", "fabric_color", "simd_mode", "control_transform", "priority")
_FIELDS = {
    MEM1D: (*_PATTERN, "tensor_access", "wavelet_index_offset"),
    MEM4D: (*_PATTERN, "tensor_access", "wavelet_index_offset"),
    CIRCBUF: ("base_address", "extent", "wraparound"),
    FABIN: (*_FABRIC, "input_queue"),
    FABOUT: (*_FABRIC, "output_queue", "control", "wavelet_index_offset", "zero", "advance_switch"),
}
_PACKING = ("simd_32", "simd_64", "simd_32_or_64")
SIMD_MODES = (*_PACKING, "simd_max", "simd_off")
_ZEROED = {None: Zero.NONE, "first_source": Zero.SRC0, "second_source": Zero.SRC1}


def changed(dsd: Value, **fields: Value) -> Value:
    return aggregate(dsd.type, (fields_of(dsd) | fields).values())


def moved(frame: Frame, pointer: Value, count: Value, size: int) -> Value:
    """The address `count` elements of `size` bytes further on."""
    pointer = as_pointer(pointer, ADDRESS)
    offset = binary(frame, convert(frame, count, types.I32), "*", whole(size))
    if pointer.known and offset.known:
        return Value(ADDRESS, Address(pointer.data.variable, pointer.data.offset + offset.data))
    start = constants.operand(frame.unit, pointer)
    return Value(ADDRESS, memory.advanced(frame, start, offset.data), False)


@builtin("get_dsd", 2)
def _get_dsd(call: Call) -> Value:
    frame, type_ = call.frame, call.type(0)
    if type_ not in _FIELDS:
        raise call.error(0, f"expected a DSD type, such as mem1d_dsd, not {type_}")
    given = Settings(call.value(1), f"a {type_}", *_FIELDS[type_])
    options = _options(frame, given, type_)
    frame.unit.registers.options[type_].add(options)
    build = {MEM1D: _memory, MEM4D: _memory, CIRCBUF: _circular}.get(type_, _fabric)
    return changed(zero(type_), options=Value(U16, options), **build(frame, given, type_))


def _options(frame: Frame, given: Settings, type_: types.Type) -> int:
    wavelets = Wavelets.PACKED if given.choice("simd_mode", *SIMD_MODES) in _PACKING else 0
    names_both = "fabric_color" in given and "input_queue" in given
    return OPTIONS.pack(
        indexed=given.flag("wavelet_index_offset"),
        control=given.flag("control"),
        advance=given.flag("advance_switch"),
        wavelets=Wavelets.TRANSFORM if given.flag("control_transform") else wavelets,
        zero=_ZEROED[given.choice("zero", "first_source", "second_source")],
        binds=type_ is FABIN and names_both and frame.unit.arch.generation == 3,
        priority=priority(given),
    )


def _pointer(given: Settings) -> tuple[Value, int]:
    """The base address, and the size of its elements."""
    base = given.required("base_address")
    if not isinstance(base.type, types.Pointer):
        raise InputError(f".base_address must be a pointer, not {base.type}")
    target: Any = base.type.target
    size = (target.element if isinstance(target, types.Array) else target).size
    if size is None:
        raise InputError(f"a DSD cannot describe values of type {target}")
    return base, size


def _several(frame: Frame, value: Value, to: types.Type) -> list[Value]:
    parts = value.data if isinstance(value.type, types.Struct | types.Array) else [value]
    return [narrowed(frame, each, to) for each in parts]


def _memory(frame: Frame, given: Settings, type_: types.Type) -> dict[str, Value]:
    access = given.within("tensor_access", *_PATTERN).fields
    if twice := access.keys() & given.fields.keys():
        raise InputError(f".{min(twice)} is given both by .tensor_access and by itself")
    given.fields |= access
    base, size = _pointer(given)
    extents = _several(frame, given.required("extent"), U16)
    extents.reverse()  # innermost first, as strides are
    strides = [Value(I16, 1)] * len(extents)
    if stride := given.get("stride"):
        strides = _several(frame, stride, I16)
    most = 1 if type_ is MEM1D else MOST_DIMENSIONS
    if not 1 <= len(extents) <= most:
        raise InputError(f"a {type_} cannot have {len(extents)} dimensions")
    if len(strides) != len(extents):
        raise InputError(f"this has {len(extents)} extents, but {len(strides)} strides")
    offset = narrowed(frame, given.get("offset") or whole(0), types.I32)
    fields = {"base": moved(frame, base, offset, size), "stride": strides[0], "extent": extents[0]}
    if type_ is MEM4D:
        wide = [convert(frame, each, types.U64) for each in extents]
        total = reduce(lambda left, right: binary(frame, left, "*", right), wide)
        if total.known and total.data >> EXTENT_BITS:
            raise InputError(f"a DSD has at most {(1 << EXTENT_BITS) - 1:,} elements")
        fields["extent"] = convert(frame, total, U32)
        for loop, count, step in zip(LOOPS, extents, strides[1:], strict=False):
            fields |= {f"count{loop}": count, f"step{loop}": step}
    return fields


def _circular(frame: Frame, given: Settings, _: types.Type) -> dict[str, Value]:
    base, size = _pointer(given)
    target = base.type.target
    if isinstance(target, types.Array):
        length = narrowed(frame, given.get("wraparound") or whole(target.count), U16)
        if length.known and length.data > target.count:
            raise InputError(f".wraparound is {length.data}, past the end of a {target}")
    else:
        length = narrowed(frame, given.required("wraparound"), U16)
    return {
        "base": as_pointer(base, ADDRESS),
        "end": moved(frame, base, length, size),
        "extent": narrowed(frame, given.required("extent"), U16),
        "stride": Value(I16, 1),
    }


def _fabric(frame: Frame, given: Settings, type_: types.Type) -> dict[str, Value]:
    def number(name: str, kind: types.Type, default: int) -> Value:
        if not (value := given.get(name)):
            return Value(U16, default)
        if value.type is not kind and not isinstance(value.type, types.Integer):
            raise InputError(f".{name} must be {kind}, not {value.type}")
        if value.known:
            check_number(frame.unit.arch, kind, value.data)
        return narrowed(frame, value._replace(type=U16) if value.type is kind else value, U16)

    kind = types.INPUT_QUEUE if type_ is FABIN else types.OUTPUT_QUEUE
    if "fabric_color" not in given and kind.name not in given:
        raise InputError(f"a {type_} needs .{kind} or .fabric_color")
    color = number("fabric_color", types.COLOR, fabric.NO_COLOR)
    if color == Value(U16, NO_COLOR):
        color = Value(U16, frame.unit.arch.colors - 1)  # the host's, so that using it is a fault
    queue = binary(frame, number(kind.name, kind, 0), "<<", whole(fabric.COLOR_BITS))
    return {
        "channel": binary(frame, color, "|", queue),
        "extent": narrowed(frame, given.get("extent") or whole(1), U16),
    }


def address_argument(call: Call, at: int) -> Value:
    """A pointer, or an array that stands for its address."""
    place = places.locate(call.frame, call.node.arguments[at])
    try:
        return base_pointer(call.frame, place)
    except InputError as error:
        raise call.frame.error(call.node.arguments[at], error) from None


@builtin("set_dsd_base_addr", 2)
def _set_base(call: Call) -> Value:
    return changed(call.value(0, MEM1D, MEM4D), base=as_pointer(address_argument(call, 1), ADDRESS))


@builtin("increment_dsd_offset", 3)
def _increment_offset(call: Call) -> Value:
    dsd, count = call.value(0, MEM1D, MEM4D), call.value(1, types.Integer, wanted="an integer")
    if not (size := call.type(2).size):
        raise call.error(2, "expected the type of the elements")
    return changed(dsd, base=moved(call.frame, fields_of(dsd)["base"], count, size))


@builtin("set_dsd_length", 2)
def _set_length(call: Call) -> Value:
    dsd = call.value(0, MEM1D, CIRCBUF, FABIN, FABOUT)
    return changed(dsd, extent=narrowed(call.frame, call.value(1), U16))


@builtin("set_dsd_stride", 2)
def _set_stride(call: Call) -> Value:
    return changed(call.value(0, MEM1D), stride=narrowed(call.frame, call.value(1), I16))
