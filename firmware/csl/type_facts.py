"""What a type holds, however deep."""

from functools import cache

from waferlab.firmware.csl import types
from waferlab.firmware.csl.types import Type

_HALVES = (types.F16, types.BF16, types.CB16)
_WITHOUT_LAYOUT = (
    *(types.COMPTIME_INT, types.COMPTIME_FLOAT, types.STRING, types.ANY_STRUCT),
    *(types.TYPE, types.MODULE, types.VOID, types.ANY_TYPE),
)


def _inner(type_: Type) -> tuple[Type, ...]:
    match type_:
        case types.Array():
            return (type_.element,)
        case types.Record():
            return type_.types
        case types.Pointer():
            return (type_.target,)
        case types.Signature():
            return (*type_.parameters, type_.result)
    return ()


@cache
def halves_in(type_: Type) -> tuple[Type, ...]:
    """The 16-bit floats in a type, and in what it points to."""
    if type_ in _HALVES:
        return (type_,)
    return tuple({half: None for each in _inner(type_) for half in halves_in(each)})


@cache
def has_no_layout(type_: Type) -> bool:
    """Whether the manual keeps a type to comptime, so that nothing may point to it."""
    if isinstance(type_, types.Array | types.Record):
        return any(map(has_no_layout, _inner(type_)))
    return type_ in _WITHOUT_LAYOUT
