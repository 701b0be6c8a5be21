"""Small operations on floating-point numbers that several units share."""

from collections.abc import Callable, Sequence
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value

from waferlab.firmware.floats import F32
from waferlab.hdl.lib.floating.number import Number, unpack
from waferlab.hdl.lib.floating.rounding import pack, place
from waferlab.hdl.lib.floating.words import leading_one
from waferlab.hdl.lib.logic import named

_ONLY_FORMAT = Const(0, 0)


def exponent_of(number: Value) -> Value:
    """Of the upper bits of an f32, however many."""
    return number[-9:-1]


def significand_of(number: Value) -> Value:
    """As if the number were normal."""
    return Cat(number[:-9], Const(1))


def is_nan(number: Value) -> Value:
    return exponent_of(number).all() & number[:-9].any()


def precedes(a: Value, b: Value) -> Value:
    """Whether a is below b, in the order of sign and magnitude."""
    return Mux(a[-1], ~b[-1] | (a > b), ~b[-1] & (a < b))


def tree(m: Module, name: str, values: Sequence[Value], join: Callable[[Any, Any], Any]) -> Value:
    if len(values) == 1:
        return values[0]
    middle = len(values) // 2
    left = tree(m, f"{name}_0", values[:middle], join)
    return named(m, name, join(left, tree(m, f"{name}_1", values[middle:], join)))


def largest(m: Module, name: str, values: Sequence[Value]) -> Value:
    """Of unsigned integers."""
    return tree(m, name, values, lambda a, b: Mux(a < b, b, a))


def greatest(m: Module, name: str, numbers: Sequence[Value]) -> Value:
    """In the order of sign and magnitude."""
    return tree(m, name, numbers, lambda a, b: Mux(precedes(a, b), b, a))


def normalise(m: Module, name: str, value: Value) -> tuple[Value, Signal]:
    """The value with its leading one at the top, and how far that is. Its width is a power of 2."""
    digits: list[Value] = []
    for step in reversed([1 << bit for bit in range(len(value).bit_length() - 1)]):
        digits.insert(0, named(m, f"{name}_skips{step}", value[-step:] == 0))
        shifted = Mux(digits[0], value.shift_left(step)[: len(value)], value)
        value = named(m, f"{name}_by{step}", shifted)
    return value, named(m, f"{name}_zeros", Cat(digits))


def to_nearest_even(value: Value, dropped: int) -> Value:
    """Without its low `dropped` bits, and with one more at the top."""
    return value[dropped:] + (value[dropped - 1] & (value[dropped] | value[: dropped - 1].any()))


def to_bf16(number: Value) -> Value:
    still_nan = number[16:] | Mux(number[16:23].any(), 0, 0x40)
    return Mux(is_nan(number), still_nan, to_nearest_even(number, 16)[:16])


def from_f32(m: Module, name: str, bits: Value) -> Number:
    return unpack(m, name, bits, [F32], _ONLY_FORMAT)


def to_f32(m: Module, number: Number) -> Value:
    lead = leading_one(m, "lead", number.significand)
    return pack(m, place(m, number, lead, [F32], _ONLY_FORMAT))
