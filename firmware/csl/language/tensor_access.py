"""`|i, j|{4, 5} -> A[i, j]`, which is a struct of a base, an offset, strides and extents."""

import math
from typing import Any

from waferlab.firmware.csl import syntax, types
from waferlab.firmware.csl.language import places
from waferlab.firmware.csl.language.conversions import convert
from waferlab.firmware.csl.language.frame import Frame, evaluates
from waferlab.firmware.csl.language.operators import binary
from waferlab.firmware.csl.types import I16, I32, Type
from waferlab.firmware.csl.values import Value, record, tuple_of, whole
from waferlab.firmware.errors import InputError

MOST_DIMENSIONS = 4
Affine = dict[str, Value]  # each variable's coefficient, and the constant under ""
_ZERO, _ONE = Value(I32, 0), Value(I32, 1)


@evaluates(syntax.TensorAccess)
def _tensor_access(frame: Frame, node: syntax.TensorAccess, _: Type | None) -> Value:
    names, access = node.variables, node.access
    if not (len(set(names)) == len(names) == len(node.extents) <= MOST_DIMENSIONS):
        raise InputError(f"this needs up to {MOST_DIMENSIONS} variables, and an extent for each")
    if not isinstance(access, syntax.Index):
        raise frame.error(access, "expected an element of an array here, as in A[i]")
    base = base_pointer(frame, places.locate(frame, access.owner))
    target = base.type.target
    sizes = target.dimensions if isinstance(target, types.Array) else (1,)
    if len(sizes) != len(access.indices):
        raise frame.error(
            access, f"{target} has {len(sizes)} dimensions, not {len(access.indices)}"
        )
    flat: Affine = {}
    for axis, index in enumerate(access.indices):
        row = Value(I32, math.prod(sizes[axis + 1 :]))
        flat = _sum(frame, flat, _scaled(frame, _affine(frame, index, names), row))
    extents = [_integer(frame, each) for each in node.extents]
    strides, behind = [], _ZERO  # `behind` is how far the inner loops have come when they turn
    for name, extent in zip(reversed(names), reversed(extents), strict=True):
        coefficient = flat.get(name, _ZERO)
        strides.append(narrowed(frame, binary(frame, coefficient, "-", behind), I16, "a stride"))
        last = binary(frame, extent, "-", whole(1))
        behind = binary(frame, behind, "+", binary(frame, coefficient, "*", last))
    return record(
        base_address=base,
        offset=narrowed(frame, flat.get("", _ZERO), I16, "an offset"),
        stride=tuple_of(strides),
        extent=tuple_of([narrowed(frame, each, types.U16, "an extent") for each in extents]),
    )


def base_pointer(frame: Frame, place: places.Place) -> Value:
    """A pointer, or the address of an array."""
    if isinstance(place.type, types.Pointer):
        return places.load(frame, place)
    if not isinstance(place.type, types.Array):
        raise InputError(f"expected an array or a pointer, not {place.type}")
    return places.address_of(frame, place)


def narrowed(frame: Frame, value: Value, to: Any, what: str = "this") -> Value:
    """Any integer, for a field of hardware. If it is known, it must fit."""
    if not isinstance(value.type, types.Integer):
        raise InputError(f"{what} must be an integer, not {value.type}")
    if value.known and not to.lowest <= value.data <= to.highest:
        raise InputError(f"{what} must be {to.lowest} to {to.highest}, not {str(value.data)[:40]}")
    return convert(frame, value, to)


def _integer(frame: Frame, node: syntax.Node) -> Value:
    try:
        if not (value := narrowed(frame, frame.evaluate(node), I32)).known:
            raise InputError(
                "a tensor access must be known at comptime; "
                "give the DSD an .extent, a .stride or an .offset instead"
            )
        return value
    except InputError as error:
        raise frame.error(node, error) from None


def _sum(frame: Frame, left: Affine, right: Affine) -> Affine:
    keys = {**left, **right}
    return {key: binary(frame, left.get(key, _ZERO), "+", right.get(key, _ZERO)) for key in keys}


def _scaled(frame: Frame, terms: Affine, factor: Value) -> Affine:
    return {key: binary(frame, each, "*", factor) for key, each in terms.items()}


def _affine(frame: Frame, node: syntax.Node, names: list[str]) -> Affine:
    if not any(isinstance(each, syntax.Name) and each.text in names for each in node.walk()):
        return {"": _integer(frame, node)}
    minus_one = Value(I32, -1)
    match node:
        case syntax.Name():
            return {node.text: _ONE}
        case syntax.Unary(operator="-"):
            return _scaled(frame, _affine(frame, node.operand, names), minus_one)
        case syntax.BuiltinCall(name="as", arguments=[_, inner]):
            return _affine(frame, inner, names)
        case syntax.Binary(operator="+" | "-" | "*"):
            left, right = _affine(frame, node.left, names), _affine(frame, node.right, names)
            if node.operator != "*":
                sign = _ONE if node.operator == "+" else minus_one
                return _sum(frame, left, _scaled(frame, right, sign))
            for factor, terms in ((left, right), (right, left)):
                if factor.keys() == {""}:
                    return _scaled(frame, terms, factor[""])
    raise frame.error(node, "an index here must be affine: its variables times constants, added up")
