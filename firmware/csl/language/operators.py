"""Arithmetic and comparison. Nothing is undefined: integers wrap, and dividing by 0 halts."""

from typing import Any

from waferlab.firmware.csl import numbers, syntax, types
from waferlab.firmware.csl.language.coercion import coerce, common_type
from waferlab.firmware.csl.language.constants import operand, typed
from waferlab.firmware.csl.language.conversions import convert
from waferlab.firmware.csl.language.frame import Frame, evaluates
from waferlab.firmware.csl.language.memory import computed
from waferlab.firmware.csl.types import BF16, BOOL, COMPTIME_INT, F32, Float, Integer, Type
from waferlab.firmware.csl.values import Value, boolean, whole
from waferlab.firmware.errors import InputError

_ON_INTEGERS = {"+": "add", "-": "sub", "*": "mul", "&": "and", "|": "or", "^": "xor"}
_ON_FLOATS = {"+": "fadd", "-": "fsub", "*": "fmul", "/": "fdiv"}
_PREDICATES = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_EQUALITY, _SHIFTS = ("==", "!="), ("<<", ">>")


@evaluates(syntax.Literal)
def _literal(_: Frame, node: syntax.Literal, __: Type | None) -> Value:
    value = node.value
    if isinstance(value, int):
        return Value(COMPTIME_INT, value)
    if isinstance(value, bytes):
        return Value(types.STRING, value)
    return Value(types.COMPTIME_FLOAT, numbers.to_bits(types.COMPTIME_FLOAT, value))


@evaluates(syntax.Binary)
def _binary(frame: Frame, node: syntax.Binary, _: Type | None) -> Value:
    return as_written(frame, node, frame.evaluate(node.left), frame.evaluate(node.right))


def as_written(frame: Frame, node: syntax.Binary, left: Value, right: Value) -> Value:
    """`binary`, for an operator of the program's own."""
    symbol, type_ = node.operator, right.type
    result = binary(frame, left, symbol, right)
    if symbol in _SHIFTS and type_.signed and type_ is not COMPTIME_INT:
        frame.forbidden(f"a shift by an {type_}", "convert the count to an unsigned type", node)
    elif symbol in _EQUALITY and isinstance(type_, types.Pointer | types.Packed):
        frame.forbidden(f"{symbol} on {type_}", "compare integers from @bitcast", node)
    return result


@evaluates(syntax.Unary)
def _unary(frame: Frame, node: syntax.Unary, _: Type | None) -> Value:
    value = frame.evaluate(node.operand)
    type_, symbol = value.type, node.operator
    if symbol == "!" and type_ is BOOL:
        return binary(frame, value, "==", boolean(False))
    if symbol == "~" and isinstance(type_, Integer):
        if type_ is COMPTIME_INT:
            frame.forbidden("~ on a comptime_int", "give it a width with @as", node)
        return binary(frame, value, "^", Value(type_, type_.wrap(-1)))
    if symbol == "-" and isinstance(type_, Integer):
        return binary(frame, whole(0), "-", value)
    if symbol != "-" or not isinstance(type_, Float):
        raise InputError(f"{symbol} does not apply to {type_}")
    if value.known:
        return Value(type_, value.data ^ type_.format.sign)
    flip = f"xor i16 {value.data}, 32768" if type_ is BF16 else f"fneg {type_.llvm} {value.data}"
    return computed(frame, type_, flip)


def binary(frame: Frame, left: Value, symbol: str, right: Value) -> Value:
    if symbol in _SHIFTS:
        return _shift(frame, left, symbol, right)
    if (type_ := left.type) is not right.type:
        type_ = common_type((left, right))
        left, right = coerce(frame, left, type_), coerce(frame, right, type_)
    if symbol in _PREDICATES:
        return _compare(frame, left, symbol, right)
    known = left.known and right.known
    if isinstance(type_, Integer):
        if known:
            return Value(type_, numbers.on_integers(symbol, type_, left.data, right.data))
        if symbol in _ON_INTEGERS:
            return _emit(frame, type_, _ON_INTEGERS[symbol], left, right)
        return _divide(frame, left, symbol, right)
    if not (isinstance(type_, Float) and symbol in _ON_FLOATS):
        raise InputError(f"{symbol} does not apply to {type_}")
    if known:
        return Value(type_, numbers.on_floats(symbol, type_, left.data, right.data))
    if type_ is BF16:
        wide = binary(frame, convert(frame, left, F32), symbol, convert(frame, right, F32))
        return convert(frame, wide, BF16)
    return _emit(frame, type_, _ON_FLOATS[symbol], left, right)


def select(frame: Frame, condition: Value, then: Value, otherwise: Value) -> Value:
    """One of two scalars of the same type."""
    if condition.known:
        return then if condition.data else otherwise
    arms = ", ".join(typed(frame.unit, each) for each in (condition, then, otherwise))
    return computed(frame, then.type, f"select {arms}")


def _emit(frame: Frame, type_: Type, instruction: str, left: Value, right: Value) -> Value:
    operands = f"{typed(frame.unit, left)}, {operand(frame.unit, right)}"
    return computed(frame, type_, f"{instruction} {operands}")


def _compare(frame: Frame, left: Value, symbol: str, right: Value) -> Value:
    type_: Any = left.type
    is_float = isinstance(type_, Float)
    ordered = is_float or isinstance(type_, Integer)
    has_parts = isinstance(type_, types.Array | types.Struct | types.Union)
    if has_parts or not (ordered or symbol in _EQUALITY):
        raise InputError(f"{symbol} does not apply to {type_}")
    if left.known and right.known and (frame.comptime or not isinstance(type_, types.Pointer)):
        return boolean(numbers.COMPARISONS[symbol](_comparable(left), _comparable(right)))
    if type_ is BF16:
        return _compare(frame, convert(frame, left, F32), symbol, convert(frame, right, F32))
    if is_float:
        instruction = f"fcmp {'u' if symbol == '!=' else 'o'}"
    else:
        instruction = "icmp " + ("" if symbol in _EQUALITY else "s" if type_.signed else "u")
    return _emit(frame, BOOL, instruction + _PREDICATES[symbol], left, right)


def _comparable(value: Value) -> Any:
    if isinstance(value.type, Float):
        return numbers.to_float(value.type, value.data)
    as_address = getattr(value.data, "as_address", None)
    return as_address() if as_address else value.data


def _divide(frame: Frame, left: Value, symbol: str, right: Value) -> Value:
    type_ = left.type
    if right.known and not right.data:
        raise InputError("division by zero")
    if not right.known:
        frame.code.halt_unless(binary(frame, right, "!=", whole(0)).data)
    instruction = ("s" if type_.signed else "u") + ("div" if symbol == "/" else "rem")
    if not type_.signed:
        return _emit(frame, type_, instruction, left, right)
    # LLVM leaves the lowest number over -1 undefined, so that becomes its negation over 1.
    by_minus_one = binary(frame, right, "==", Value(type_, -1))
    left = select(frame, by_minus_one, binary(frame, whole(0), "-", left), left)
    right = select(frame, by_minus_one, Value(type_, 1), right)
    return _emit(frame, type_, instruction, left, right)


def _shift(frame: Frame, left: Value, symbol: str, right: Value) -> Value:
    if not (isinstance(left.type, Integer) and isinstance(right.type, Integer)):
        raise InputError(f"{symbol} needs integers, not {left.type} and {right.type}")
    if left.type is COMPTIME_INT:
        left = coerce(frame, left, right.type)
    type_ = left.type
    if right.known and right.data < 0:
        raise InputError(f"a shift cannot be by {right.data}")
    if left.known and right.known:
        return Value(type_, numbers.on_integers(symbol, type_, left.data, right.data))
    if types.is_empty(type_):
        return left
    if right.known:
        right = Value(types.U32, min(right.data, type_.bits))
    width = max(right.type.bits, type_.bits.bit_length(), 8)
    right = convert(frame, right, types.integer(width, False))
    inside = binary(frame, right, "<", whole(type_.bits))
    last = Value(type_, type_.bits - 1)
    count = select(frame, inside, convert(frame, right, type_), last)
    if symbol == ">>" and type_.signed:
        return _emit(frame, type_, "ashr", left, count)
    moved = _emit(frame, type_, "shl" if symbol == "<<" else "lshr", left, count)
    return select(frame, inside, moved, Value(type_, 0))
