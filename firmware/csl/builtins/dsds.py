"""Making and changing DSDs. One is a struct of what its DSR will need."""

from functools import reduce
from typing import Any

from waferlab.firmware.csl import types
from waferlab.firmware.csl.builtins.handles import NO_COLOR, handle, usable_color
from waferlab.firmware.csl.builtins.operand_checks import check_made, note_changed
from waferlab.firmware.csl.builtins.queues import needs_color, priority
from waferlab.firmware.csl.builtins.registry import Call, builtin
from waferlab.firmware.csl.builtins.rules import require_generation, warn
from waferlab.firmware.csl.codegen.dsrs import OPTIONS
from waferlab.firmware.csl.language import constants, memory, places
from waferlab.firmware.csl.language.conversions import as_pointer, convert
from waferlab.firmware.csl.language.frame import Frame
from waferlab.firmware.csl.language.operators import binary
from waferlab.firmware.csl.language.tensor_access import MOST_DIMENSIONS, base_pointer, narrowed
from waferlab.firmware.csl.late.number import is_late
from waferlab.firmware.csl.needs import require
from waferlab.firmware.csl.outlines import origin_of, pointed_at, with_origin
from waferlab.firmware.csl.settings import Settings
from waferlab.firmware.csl.source import unsupported
from waferlab.firmware.csl.types import ADDRESS, CIRCBUF, FABIN, FABOUT, I16, MEM1D, MEM4D, U16, U32
from waferlab.firmware.csl.values import Address, Value, aggregate, fields_of, whole, zero
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse import fabric
from waferlab.firmware.wse.features import Feature
from waferlab.firmware.wse.instructions import ENDLESS, EXTENT_BITS, LOOPS, Wavelets, Zero

_I8 = types.integer(8, signed=True)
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
_SIMD_OF_3 = ("simd_max", "simd_off")
_ZEROED = {None: Zero.NONE, "first_source": Zero.SRC0, "second_source": Zero.SRC1}
_WHOLE_WAVELETS = ("control", "control_transform", "wavelet_index_offset")
_FLAG_NEEDS = {
    "wavelet_index_offset": Feature.INDEXING,
    "advance_switch": Feature.SWITCHES,
    "control_transform": Feature.WAVELET_MODES,
}
# Each of a pair needs bits of the wavelet that the other needs too.
_EXCLUSIVE = (
    ("control_transform", "wavelet_index_offset"),
    ("control_transform", "advance_switch"),
    ("control", "advance_switch"),
)


def changed(dsd: Value, **fields: Value) -> Value:
    return with_origin(aggregate(dsd.type, (fields_of(dsd) | fields).values()), origin_of(dsd))


def moved(frame: Frame, pointer: Value, count: Value, size: int) -> Value:
    """The address `count` elements of `size` bytes further on."""
    pointer = as_pointer(pointer, ADDRESS)
    offset = binary(frame, convert(frame, count, types.I32), "*", whole(size))
    if pointer.known and offset.known:
        return Value(ADDRESS, Address(pointer.data.variable, pointer.data.offset + offset.data))
    start = constants.operand(frame.unit, pointer)
    return Value(ADDRESS, memory.advanced(frame, start, offset.data), False)


def field(call: Call, value: Value, to: Any, what: str) -> Value:
    """The value as a field of the type that the manual gives it. The tile's own may be wider."""
    result = narrowed(call.frame, value, to, what)
    if not value.known and value.type.bits > to.bits:
        cause = f"{what} has {to.bits} bits, but this is a {value.type}; use @as({to}, ...)"
        warn(call.frame, call.node.span, lambda: cause)
        return convert(call.frame, value, I16) if to is _I8 else result
    return result


@builtin("get_dsd", 2)
def _get_dsd(call: Call) -> Value:
    if (type_ := call.type(0)) not in _FIELDS:
        raise call.error(0, f"expected a DSD type, such as mem1d_dsd, not {type_}")
    given = Settings(call.value(1), f"a {type_}", *_FIELDS[type_])
    options = _options(call, given, type_)
    # @map sends all but the last element without `advance`.
    call.unit.registers.options[type_] |= {options, options & ~OPTIONS.pack(advance=1)}
    dsd = changed(zero(type_), options=Value(U16, options))
    build = {MEM1D: _memory, MEM4D: _memory, CIRCBUF: _circular}.get(type_, _fabric)
    return check_made(call, build(call, given, dsd))


def simd_mode(frame: Frame, given: Settings) -> str | None:
    mode = given.choice("simd_mode", *_PACKING, *_SIMD_OF_3)
    if mode in _SIMD_OF_3:
        require_generation(frame, 3, f".{mode}")
    return mode


def _options(call: Call, given: Settings, type_: types.Type) -> int:
    frame, unit = call.frame, call.unit
    for pair in _EXCLUSIVE:
        if all(map(given.flag, pair)):
            raise unsupported(f"a DSD with both .{pair[0]} and .{pair[1]}")
    if "priority" in given:
        require_generation(frame, 3, "a DSD's .priority", "give it to the operation")
    packs = (mode := simd_mode(frame, given)) in _PACKING
    if unit.session.options.packs and type_ in (FABIN, FABOUT) and mode in (None, "simd_max"):
        packs = not any(map(given.flag, _WHOLE_WAVELETS))
    for name, feature in _FLAG_NEEDS.items():
        if given.flag(name):
            require(unit.arch, f".{name}", feature)
    if "zero" in given:
        require(unit.arch, ".zero", Feature.ZEROING)
    if packs:
        require(unit.arch, ".simd_mode", Feature.WAVELET_MODES)
    wavelets = Wavelets.PACKED if packs else Wavelets.PLAIN
    names_both = "fabric_color" in given and "input_queue" in given
    return OPTIONS.pack(
        indexed=given.flag("wavelet_index_offset"),
        control=given.flag("control"),
        advance=given.flag("advance_switch"),
        wavelets=Wavelets.TRANSFORM if given.flag("control_transform") else wavelets,
        zero=_ZEROED[given.choice("zero", "first_source", "second_source")],
        binds=type_ is FABIN and names_both and unit.arch.generation == 3,
        priority=priority(unit.arch, given),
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


def _several(call: Call, value: Value, to: types.Type, what: str) -> list[Value]:
    parts = value.data if isinstance(value.type, types.Struct | types.Array) else [value]
    return [field(call, each, to, what) for each in parts]


def _wants_known(call: Call, given: Settings, *names: str) -> None:
    """The tile does not need these at comptime, but the manual asks for them."""
    if late := [name for name in names if name in given and not given.required(name).known]:
        cause = f"the .{late[0]} of {given.what} should be known at comptime"
        warn(call.frame, call.node.span, lambda: cause)


def _is_one_run(strides: list[Value], total: Value) -> bool:
    """Whether loops would change nothing: each steps by the stride, and none makes it finite."""
    first, *others = strides
    numbers = (*strides, total)
    if not others or not all(each.known and not is_late(each.data) for each in numbers):
        return not others
    return total.data != ENDLESS and all(each.data == first.data for each in others)


def _memory(call: Call, given: Settings, dsd: Value) -> Value:
    frame, type_ = call.frame, dsd.type
    access = given.within("tensor_access", *_PATTERN).fields
    if twice := access.keys() & given.fields.keys():
        raise InputError(f".{min(twice)} is given both by .tensor_access and by itself")
    given.fields |= access
    base, size = _pointer(given)
    extents = _several(call, given.required("extent"), U16, "an extent")
    extents.reverse()  # innermost first, as strides are
    strides = [Value(I16, 1)] * len(extents)
    if stride := given.get("stride"):
        strides = _several(call, stride, _I8 if type_ is MEM1D else I16, f"a {type_}'s stride")
        strides = [convert(frame, each, I16) for each in strides]
    most = 1 if type_ is MEM1D else MOST_DIMENSIONS
    if not 1 <= len(extents) <= most:
        raise InputError(f"a {type_} cannot have {len(extents)} dimensions")
    if len(strides) != len(extents):
        raise InputError(f"this has {len(extents)} extents, but {len(strides)} strides")
    offset = field(call, given.get("offset") or whole(0), I16, "an offset")
    fields = {"base": moved(frame, base, offset, size), "stride": strides[0], "extent": extents[0]}
    if type_ is MEM4D:
        _wants_known(call, given, "extent", "stride")
        wide = [convert(frame, each, types.U64) for each in extents]
        total = reduce(lambda left, right: binary(frame, left, "*", right), wide)
        if total.known and total.data >> EXTENT_BITS:
            raise InputError(f"a DSD has at most {(1 << EXTENT_BITS) - 1:,} elements")
        if not _is_one_run(strides, total):
            require(call.unit.arch, f"a {type_} of {len(extents)} dimensions", Feature.LOOPS)
        fields["extent"] = convert(frame, total, U32)
        for loop, count, step in zip(LOOPS, extents, strides[1:], strict=False):
            fields |= {f"count{loop}": count, f"step{loop}": step}
    return with_origin(changed(dsd, **fields), pointed_at(base).moved(offset, size))


def _circular(call: Call, given: Settings, dsd: Value) -> Value:
    require(call.unit.arch, f"a {CIRCBUF}", Feature.RINGS)
    base, size = _pointer(given)
    target = base.type.target
    if isinstance(target, types.Array):
        given.fields.setdefault("wraparound", whole(target.count))
    length = field(call, given.required("wraparound"), U16, ".wraparound")
    if length.known and isinstance(target, types.Array) and length.data > target.count:
        raise InputError(f".wraparound is {length.data}, past the end of a {target}")
    if length == Value(U16, 0):
        raise InputError("a circular buffer needs a .wraparound of at least 1")
    _wants_known(call, given, "base_address", "extent", "wraparound")
    dsd = changed(
        dsd,
        base=as_pointer(base, ADDRESS),
        end=moved(call.frame, base, length, size),
        extent=field(call, given.required("extent"), U16, "an extent"),
        stride=Value(I16, 1),
    )
    ring = length.data * size if length.known else None
    return with_origin(dsd, pointed_at(base)._replace(ring=ring))


def _handle(call: Call, given: Settings, name: str, kind: types.Type) -> Value | None:
    """A color or a queue. Programs of the 1.x dialect may give its number."""
    if not (value := given.get(name)):
        return None
    if value.type is not kind and not isinstance(value.type, types.Integer):
        raise InputError(f".{name} must be {kind}, not {value.type}")
    return value if value.type is kind else handle(call, kind, value)


def _fabric(call: Call, given: Settings, dsd: Value) -> Value:
    frame, arch, type_ = call.frame, call.unit.arch, dsd.type
    kind = types.INPUT_QUEUE if type_ is FABIN else types.OUTPUT_QUEUE
    color = _handle(call, given, "fabric_color", types.COLOR)
    queue = _handle(call, given, kind.name, kind)
    if arch.generation == 3 and not queue and not (color and call.node.span.source.is_ours):
        raise InputError(
            f"on {arch.name} a {type_} needs an .{kind}, which @initialize_queue gives its color"
        )
    if not (color or queue):
        raise InputError(f"a {type_} needs a .fabric_color or an .{kind}")
    number = color._replace(type=U16) if color else Value(U16, fabric.NO_COLOR)
    if number == Value(U16, NO_COLOR):
        number = Value(U16, arch.colors - 1)  # the host's, so that using it is a fault
    else:
        if color and color.known:
            usable_color(call, color.data)
        if queue and (arch.generation == 3 or not color):
            needs_color(call, queue, color)
    numbers = call.unit.queue_numbers
    place = queue._replace(type=U16) if queue else Value(U16, numbers.place(kind, 0))
    if type_ is FABIN:
        numbers.read(place.data if place.known else None)
    channel = binary(frame, number, "|", binary(frame, place, "<<", whole(fabric.COLOR_BITS)))
    extent = field(call, given.get("extent") or whole(1), U16, "an extent")
    return changed(dsd, channel=channel, extent=extent)


def address_argument(call: Call, at: int) -> Value:
    """A pointer, or an array that stands for its address."""
    place = places.locate(call.frame, call.node.arguments[at])
    try:
        return base_pointer(call.frame, place)
    except InputError as error:
        raise call.frame.error(call.node.arguments[at], error) from None


def _to_change(call: Call, *kinds: types.Type) -> Value:
    note_changed(call, dsd := call.value(0, *kinds))
    return dsd


@builtin("set_dsd_base_addr", 2)
def _set_base(call: Call) -> Value:
    dsd, base = _to_change(call, MEM1D, MEM4D), address_argument(call, 1)
    dsd = changed(dsd, base=as_pointer(base, ADDRESS))
    return check_made(call, with_origin(dsd, pointed_at(base)))


@builtin("increment_dsd_offset", 3)
def _increment_offset(call: Call) -> Value:
    dsd, count = _to_change(call, MEM1D, MEM4D), field(call, call.value(1), I16, "an offset")
    element = call.type(2)
    if not isinstance(element, types.Integer | types.Float) or element.bits not in (16, 32):
        raise call.error(2, f"a DSD's elements are 16-bit or 32-bit numbers, not {element}")
    size = element.bits // 8
    dsd = changed(dsd, base=moved(call.frame, fields_of(dsd)["base"], count, size))
    return check_made(call, with_origin(dsd, origin_of(dsd).moved(count, size)))


@builtin("set_dsd_length", 2)
def _set_length(call: Call) -> Value:
    dsd = _to_change(call, MEM1D, CIRCBUF, FABIN, FABOUT)
    return check_made(call, changed(dsd, extent=field(call, call.value(1), U16, "an extent")))


@builtin("set_dsd_stride", 2)
def _set_stride(call: Call) -> Value:
    dsd, stride = _to_change(call, MEM1D), field(call, call.value(1), _I8, "a mem1d_dsd's stride")
    return check_made(call, changed(dsd, stride=convert(call.frame, stride, I16)))
