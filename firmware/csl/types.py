"""CSL's types and their layout in memory. Equal types are the same object."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, ParamSpec, TypeVar, cast

from waferlab.firmware import floats
from waferlab.firmware.csl import limits
from waferlab.firmware.csl.source import Span
from waferlab.firmware.errors import InputError
from waferlab.firmware.floats import FloatFormat
from waferlab.firmware.wse.features import Needs

WIDEST_INTEGER = 1024  # at run time
POINTER_BITS = 16  # as @bitcast sees one. In memory it takes a word
_LONGEST_NAME = 120

_Arguments = ParamSpec("_Arguments")
_Made = TypeVar("_Made")


@dataclass(frozen=True, eq=False, repr=False)
class Type:
    """A type with no `size` exists only at comptime. One with an `llvm` fits in registers."""

    name: str
    size: int | None = None
    alignment: int = 1
    llvm: str | None = None
    bits: int = 0  # if @bitcast takes it
    parts: int = 1  # the scalars in a value
    depth: int = 0  # of the types inside it

    def __post_init__(self) -> None:
        if self.parts > limits.ELEMENTS:
            raise InputError(f"a value may have at most {limits.ELEMENTS:,} elements in all")
        if self.depth > limits.NESTING:
            raise InputError(f"this type is nested more than {limits.NESTING} deep")

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Integer(Type):
    signed: bool
    lowest: float
    highest: float

    def wrap(self, value: int) -> int:
        if self is COMPTIME_INT:
            return value
        return (value - int(self.lowest) & (1 << self.bits) - 1) + int(self.lowest)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Float(Type):
    format: FloatFormat


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Handle(Type):
    """A number that names something, such as a color, and takes no arithmetic."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Enum(Type):
    base: Integer
    members: dict[str, int]
    absent: dict[str, Needs]  # the members that this tile cannot have, with what each needs


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Pointer(Type):
    target: Type
    many: bool
    const: bool


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Array(Type):
    dimensions: tuple[int, ...]
    element: Type
    count: int


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Record(Type):
    names: tuple[str, ...] | None  # a tuple has none
    types: tuple[Type, ...]
    offsets: tuple[int, ...]
    positions: dict[str, int]
    is_extern: bool = False


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Struct(Record):
    anonymous: bool = False


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Opaque(Struct):
    """A DSD or a range: a struct that only builtins look into."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Union(Record):
    pass


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Packed(Record):
    """A packed struct or union, which is an integer. Its offsets are in bits."""

    is_union: bool


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Signature(Type):
    parameters: tuple[Type, ...]
    result: Type
    is_task: bool


def _interned(make: Callable[_Arguments, _Made]) -> Callable[_Arguments, _Made]:
    """Give the same object for the same arguments, however they are spelled."""
    made, parameters = cache(make), inspect.signature(make)

    @cache
    def look_up(*positional: Any, **named: Any) -> _Made:
        arguments = parameters.bind(*positional, **named)
        arguments.apply_defaults()
        return made(*arguments.args)

    return cast(Callable[_Arguments, _Made], look_up)


def _scalar(bits: int) -> tuple[int | None, int, str | None, int]:
    """The size, alignment, LLVM type and bits of something that is stored as an integer."""
    if bits > WIDEST_INTEGER:
        return None, 1, None, bits
    if not bits:
        return 0, 1, None, 0
    size = 1 << max(0, (bits - 1).bit_length() - 3) if bits <= 128 else (bits + 31) // 32 * 4
    return size, min(size, 4), f"i{bits}", bits


@_interned
def integer(bits: int, signed: bool) -> Integer:
    lowest = -(1 << bits >> 1) if signed else 0
    name, highest = f"{'i' if signed else 'u'}{bits}", lowest + (1 << bits) - 1
    return Integer(name, *_scalar(bits), signed=signed, lowest=lowest, highest=highest)


class _Cb16(FloatFormat):
    @property
    def bias(self) -> int:
        """The one with which 6.0 has the bits that the manual shows."""
        return 42


def _float(format_: FloatFormat, llvm: str) -> Float:
    size = format_.width // 8
    return Float(format_.name, size, size, llvm, format_.width, format=format_)


VOID, TYPE, STRING, MODULE = map(Type, ("void", "type", "comptime_string", "imported_module"))
ANY_STRUCT, ANY_TYPE, ANY_OPAQUE = map(Type, ("comptime_struct", "anytype", "anyopaque"))
GENERIC = Type("a generic function")
BOOL = Type("bool", *_scalar(1))

COMPTIME_INT = Integer("comptime_int", signed=True, lowest=-math.inf, highest=math.inf)
I16, I32, I64 = (integer(bits, True) for bits in (16, 32, 64))
U8, U16, U32, U64 = (integer(bits, False) for bits in (8, 16, 32, 64))

COMPTIME_FLOAT = Float("comptime_float", format=FloatFormat("f64", 11, 52))
F16, F32 = _float(floats.F16, "half"), _float(floats.F32, "float")
BF16 = _float(floats.BF16, "i16")  # the core has no bf16, so it works in f32 and rounds
CB16 = Float("cb16", bits=16, format=_Cb16("cb16", 6, 9))  # the tile lacks it

COLOR, DIRECTION, INPUT_QUEUE, OUTPUT_QUEUE, MICROTHREAD = (
    Handle(name, *_scalar(16))
    for name in ("color", "direction", "input_queue", "output_queue", "ut_id")
)
LOCAL_TASK, DATA_TASK, CONTROL_TASK = (
    Handle(f"{kind}_task_id", *_scalar(16)) for kind in ("local", "data", "control")
)
DSR_DEST, DSR_SRC0, DSR_SRC1, DSR_FIFO_DEST, DSR_FIFO_SRC1 = (
    Handle(f"dsr_{file}") for file in ("dest", "src0", "src1", "fifo_dest", "fifo_src1")
)
XDSR, STRIDE_REGISTER, FIFO = Handle("xdsr"), Handle("sr"), Type("fifo_dsd")


@_interned
def pointer(target: Type, many: bool = False, const: bool = False) -> Pointer:
    name = f"{'[*]' if many else '*'}{'const ' * const}{target}"
    in_memory = 4, 4, "ptr", POINTER_BITS
    return Pointer(name, *in_memory, depth=target.depth + 1, target=target, many=many, const=const)


@_interned
def array(dimensions: tuple[int, ...], element: Type) -> Array:
    if isinstance(element, Array):
        raise InputError("an array's elements cannot be arrays; write its type as [rows, columns]T")
    if min(dimensions, default=-1) < 0:
        raise InputError("an array needs one or more dimensions, and none negative")
    count = math.prod(dimensions)
    if max(count, *dimensions) > limits.ELEMENTS:
        raise InputError(f"an array may have at most {limits.ELEMENTS:,} elements")
    name = f"[{', '.join(map(str, dimensions))}]{element}"
    size = None if element.size is None else count * element.size
    return Array(
        name,
        size,
        element.alignment,
        parts=count * element.parts,
        depth=element.depth + 1,
        dimensions=dimensions,
        element=element,
        count=count,
    )


def _depth(types: tuple[Type, ...]) -> int:
    return 1 + max((each.depth for each in types), default=0)


def _clipped(text: str) -> str:
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 3] + "..."


def _spelled(keyword: str, names: tuple[str, ...] | None, types: tuple[Type, ...]) -> str:
    pairs = zip(names, types, strict=True) if names else ()
    text = ", ".join([f"{name}: {each}" for name, each in pairs] or map(str, types))
    return f"{keyword} {{{_clipped(text)}}}"


def _fields(names: tuple[str, ...] | None, types: tuple[Type, ...]) -> dict[str, Any]:
    """What every kind of record knows of its fields."""
    return {
        "names": names,
        "types": types,
        "positions": {name: position for position, name in enumerate(names or ())},
        "parts": max(1, sum(each.parts for each in types)),
        "depth": _depth(types),
    }


def _laid_out(types: tuple[Type, ...], overlaid: bool) -> tuple[int | None, int, tuple[int, ...]]:
    """The size, the alignment and the offsets, as C would have them."""
    end, offsets = 0, []
    for each in types:
        if each.size is None:
            return None, 1, ()
        offsets.append(0 if overlaid else end + -end % each.alignment)
        end = max(end, offsets[-1] + each.size)
    alignment = max((each.alignment for each in types), default=1)
    return end + -end % alignment, alignment, tuple(offsets)


@_interned
def struct(
    names: tuple[str, ...] | None,
    types: tuple[Type, ...],
    origin: Span | None = None,
    is_extern: bool = False,
) -> Struct:
    """Named structs from different places differ. An anonymous one has no `origin`."""
    size, alignment, offsets = _laid_out(types, overlaid=False)
    name, fields = _spelled("struct", names, types), _fields(names, types)
    fields["is_extern"] = is_extern
    return Struct(name, size, alignment, offsets=offsets, anonymous=origin is None, **fields)


@_interned
def union(names: tuple[str, ...], types: tuple[Type, ...], _origin: Span, is_extern: bool) -> Union:
    size, alignment, offsets = _laid_out(types, overlaid=True)
    name = _spelled("union", names, types)
    return Union(
        name, size, alignment, offsets=offsets, is_extern=is_extern, **_fields(names, types)
    )


@_interned
def packed(
    names: tuple[str, ...], types: tuple[Type, ...], is_union: bool, _origin: Span
) -> Packed:
    widths = [each.bits for each in types]
    for each in types:
        if isinstance(each, Handle) or not (each.bits or is_empty(each)):
            raise InputError(
                "a field of a packed type is a number of fixed width, a bool, an enum, a pointer "
                f"or another packed type, not {each}"
            )
    if not any(widths):
        raise InputError("a packed type needs at least one bit")
    if is_union and len(set(widths)) > 1:
        raise InputError("the fields of a packed union must all have the same width")
    return Packed(
        _spelled("packed union" if is_union else "packed struct", names, types),
        *_scalar(widths[0] if is_union else sum(widths)),
        offsets=tuple(0 if is_union else sum(widths[:at]) for at in range(len(widths))),
        is_union=is_union,
        **_fields(names, types),
    )


@_interned
def enum(
    base: Integer,
    members: tuple[tuple[str, int], ...],
    absent: tuple[tuple[str, Needs], ...],
    _origin: Span,
) -> Enum:
    name = f"enum({base}) {{{', '.join(name for name, _ in members[:8])}}}"
    return Enum(name, *_scalar(base.bits), base=base, members=dict(members), absent=dict(absent))


@_interned
def signature(parameters: tuple[Type, ...], result: Type, is_task: bool = False) -> Signature:
    name = f"{'task' if is_task else 'fn'}({_clipped(', '.join(map(str, parameters)))}) {result}"
    depth = _depth((*parameters, result))
    return Signature(name, depth=depth, parameters=parameters, result=result, is_task=is_task)


def is_empty(type_: Type) -> bool:
    """Whether it is u0 or i0, whose one value is always known."""
    return isinstance(type_, Integer) and type_.size == 0


def _opaque(name: str, **fields: Type) -> Opaque:
    names, types = tuple(fields), tuple(fields.values())
    size, alignment, offsets = _laid_out(types, overlaid=False)
    return Opaque(name, size, alignment, offsets=offsets, **_fields(names, types))


@_interned
def range_of(element: Integer) -> Opaque:
    return _opaque(f"range({element})", start=element, stop=element, step=element)


def is_range(type_: Type) -> bool:
    return isinstance(type_, Opaque) and "step" in type_.positions


ADDRESS = pointer(U8, many=True)
_MEMORY = {"base": ADDRESS, "extent": U16, "stride": I16, "options": U16}
_LOOPS = {
    f"{part}{loop}": type_ for loop in (1, 2, 3) for part, type_ in (("count", U16), ("step", I16))
}
MEM1D = _opaque("mem1d_dsd", **_MEMORY)
MEM4D = _opaque("mem4d_dsd", **(_MEMORY | {"extent": U32}), **_LOOPS)
CIRCBUF = _opaque("circbuf_dsd", **_MEMORY, end=ADDRESS)
FABIN, FABOUT = (
    _opaque(name, channel=U16, extent=U16, options=U16) for name in ("fabin_dsd", "fabout_dsd")
)
DSDS = (MEM1D, MEM4D, CIRCBUF, FABIN, FABOUT)

NAMED = {
    each.name: each
    for each in (
        *(VOID, TYPE, STRING, MODULE, ANY_STRUCT, ANY_TYPE, ANY_OPAQUE, BOOL),
        *(COMPTIME_INT, COMPTIME_FLOAT, F16, BF16, CB16, F32),
        *(COLOR, DIRECTION, INPUT_QUEUE, OUTPUT_QUEUE, MICROTHREAD),
        *(LOCAL_TASK, DATA_TASK, CONTROL_TASK, *DSDS, FIFO, XDSR, STRIDE_REGISTER),
        *(DSR_DEST, DSR_SRC0, DSR_SRC1, DSR_FIFO_DEST, DSR_FIFO_SRC1),
    )
}
