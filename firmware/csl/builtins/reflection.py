"""Builtins that ask about types, and those that make arrays, structs and ranges."""

from waferlab.firmware.csl import syntax, types
from waferlab.firmware.csl.builtins.registry import Call, builtin
from waferlab.firmware.csl.codegen.ir import Code
from waferlab.firmware.csl.language import places
from waferlab.firmware.csl.language.frame import Frame, Jumped, Phase
from waferlab.firmware.csl.language.operators import binary
from waferlab.firmware.csl.types import U16, U32, Type
from waferlab.firmware.csl.values import Value, aggregate, boolean, of_type, whole, zero
from waferlab.firmware.errors import InputError

_GENERATIONS = {"wse1": 1, "wse2": 2, "wse3": 3}


def _type_of_argument(call: Call, at: int) -> Type:
    """The argument need not be known, and has no effect."""
    frame, node = call.frame, call.node.arguments[at]
    if isinstance(node, syntax.Name):
        type_ = places.variable_named(frame, node).type
        if type_ is not types.ANY_STRUCT:
            return type_
    scratch = Frame(call.unit, frame.module, Code(call.unit.listing), Phase.RUN)
    scratch.locals = {name: each.detached() for name, each in frame.locals.items()}
    scratch.code.at(node.span)
    try:
        found: Type = scratch.evaluate(node).type
    except Jumped:
        raise call.error(at, "this never gives a value, so it has no type") from None
    return found


@builtin("type_of", 1)
def _type_of(call: Call) -> Value:
    return of_type(_type_of_argument(call, 0))


@builtin("is_same_type", 2)
def _is_same_type(call: Call) -> Value:
    both = call.type(0), call.type(1)
    # What is declared as a comptime_struct has the type of the struct that it was given.
    if types.ANY_STRUCT in both:
        return boolean(all(each is types.ANY_STRUCT or _is_anonymous(each) for each in both))
    return boolean(both[0] is both[1])


def _is_anonymous(type_: Type) -> bool:
    return isinstance(type_, types.Struct) and type_.anonymous


@builtin("is_comptime", 0)
def _is_comptime(call: Call) -> Value:
    return boolean(call.frame.comptime)


@builtin("is_arch", 1)
def _is_arch(call: Call) -> Value:
    if (name := call.text(0)) not in _GENERATIONS:
        raise call.error(0, 'expected "wse2" or "wse3"')
    return boolean(call.unit.arch.generation == _GENERATIONS[name])


@builtin("tile_arch", 1)
def _tile_arch(call: Call) -> Value:
    name = call.text(0)
    found = None if name.startswith("_") else getattr(call.unit.arch, name, None)
    if not isinstance(found, int | tuple):
        raise call.error(0, f"a tile has no number named {name}")
    return whole(found if isinstance(found, int) else len(found))


@builtin("tile_type", 2)
def _tile_type(call: Call) -> Value:
    type_, name = call.type(0), call.text(1)
    is_integer = isinstance(type_, types.Integer)
    facts = {
        "size": type_.size or 0,
        "alignment": type_.alignment,
        "bits": type_.bits,
        "signed": is_integer and type_.signed,
        "unsigned": is_integer and not type_.signed,
        "float": isinstance(type_, types.Float),
    }
    if name not in facts:
        raise call.error(1, f"expected one of {', '.join(facts)}")
    return whole(int(facts[name]))


@builtin("fp16", 0)
def _fp16(call: Call) -> Value:
    return of_type(call.unit.session.half)


def _array_type(call: Call) -> types.Array:
    found: types.Array = call.type(0, types.Array, "an array type")
    return found


@builtin("dimensions", 1)
def _dimensions(call: Call) -> Value:
    sizes = _array_type(call).dimensions
    return aggregate(types.array((len(sizes),), U32), (Value(U32, each) for each in sizes))


@builtin("element_count", 1)
def _element_count(call: Call) -> Value:
    return Value(U32, _array_type(call).count)


@builtin("element_type", 1)
def _element_type(call: Call) -> Value:
    return of_type(_array_type(call).element)


@builtin("rank", 1)
def _rank(call: Call) -> Value:
    return Value(U16, len(_array_type(call).dimensions))


@builtin("zeros", 1)
def _zeros(call: Call) -> Value:
    call.unit.spend_on(type_ := _array_type(call))
    if not isinstance(type_.element, types.Integer | types.Float):
        call.frame.forbidden(f"@zeros of {type_.element}", "use @constants", call.node)
    return zero(type_)


@builtin("constants", 2)
def _constants(call: Call) -> Value:
    call.unit.spend_on(type_ := _array_type(call))
    element = call.coerced(1, type_.element)
    return Value(type_, (element,) * type_.count, element.known)


@builtin("field", 2)
def _field(call: Call) -> Value:
    return places.load(call.frame, places.locate(call.frame, call.node))


@builtin("has_field", 2)
def _has_field(call: Call) -> Value:
    type_ = _type_of_argument(call, 0)
    if type_ is types.MODULE:
        return boolean(call.text(1) in call.known(0).data.file.declarations)
    if type_ is types.TYPE:
        type_ = call.type(0)
    if not isinstance(type_, types.Record) or isinstance(type_, types.Opaque):
        raise call.error(0, f"expected a struct, not {type_}")
    return boolean(call.text(1) in type_.positions)


@builtin("concat_structs", 2)
def _concat_structs(call: Call) -> Value:
    first, second = (call.value(at, types.Struct, wanted="a struct") for at in (0, 1))
    names = (first.type.names or ()) + (second.type.names or ())
    parts = first.data + second.data
    if names and len(names) != len(parts):
        raise InputError("a struct with named fields cannot be joined to one without")
    if repeated := first.type.positions.keys() & second.type.positions.keys():
        raise InputError(f"both structs have the field .{min(repeated)}")
    return aggregate(types.struct(names or None, first.type.types + second.type.types), parts)


@builtin("range", 2, 4)
def _range(call: Call) -> Value:
    if len(call) == 3:
        raise InputError("@range takes a type and a stop, or a type, a start, a stop and a step")
    type_ = call.type(0, types.Integer, "an integer type")
    bounds = [call.coerced(at, type_) for at in range(1, len(call))]
    if len(bounds) == 1:
        bounds = [Value(type_, 0), *bounds, Value(type_, 1)]
    elif not bounds[2].known:
        call.frame.code.halt_unless(binary(call.frame, bounds[2], "!=", whole(0)).data)
    elif not bounds[2].data:
        raise call.error(3, "a range's step cannot be 0")
    return aggregate(types.range_of(type_), bounds)


@builtin("range_start range_stop range_step", 1)
def _range_bound(call: Call) -> Value:
    value = call.value(0)
    if not types.is_range(value.type):
        raise call.error(0, f"expected a range, not {value.type}")
    bound: Value = value.data[value.type.positions[call.node.name.removeprefix("range_")]]
    return bound
