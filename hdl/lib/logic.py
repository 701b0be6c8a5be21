"""Small combinational idioms."""

import operator
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value


def named(m: Module, name: str, value: Any) -> Signal:
    """Give an expression a signal, so that it is built once and shows in waves."""
    signal = Signal(Value.cast(value).shape(), name=name)
    m.d.comb += signal.eq(value)
    return signal


def any_of(values: Iterable[Any]) -> Value:
    """The bitwise OR of any number of values."""
    terms = [Value.cast(value) for value in values]
    return reduce(operator.or_, terms) if terms else Const(0, 1)


def select(index: Value, values: Sequence[Any]) -> Value:
    """`values[index]` as a tree of multiplexers. An index past the end gives some other value."""
    if len(values) == 1:
        return Value.cast(values[0])
    bit = (len(values) - 1).bit_length() - 1
    return Mux(index[bit], select(index, values[1 << bit :]), select(index, values[: 1 << bit]))


def one_hot(index: Value, width: int, enable: Any = 1) -> Value:
    """Bit `index` of `width`, if enabled. An index past the end gives zero."""
    return Mux(enable, (Const(1) << index)[:width], 0)  # `enable` may be late, so it goes in last


def decoded(m: Module, name: str, index: Value, width: int, enable: Any) -> Signal:
    """As `one_hot`, for 9 bits or more. Each is a row and a column, so a LUT has room for two."""
    columns = named(m, f"{name}_columns", Const(1) << index[:3])
    rows = (Mux(enable & (index[3:] == row), columns, 0) for row in range(-(-width // 8)))
    return named(m, f"{name}_bit", Cat(rows)[:width])


def above_lowest(m: Module, name: str, bits: Value) -> Signal:
    """The positions above the lowest set bit. It is `bits ^ -bits`, without a carry chain."""
    spread = bits.shift_left(1)[: len(bits)]
    for step in range(max(0, len(bits) - 2).bit_length()):
        spread = named(m, f"{name}_{1 << step}", spread)
        spread |= spread.shift_left(1 << step)[: len(bits)]
    return named(m, name, spread)


def is_below(value: Value, limit: Value) -> Value:
    """`value < limit`, as a borrow. For `<`, Yosys may add a test for equality to the chain."""
    return (value - limit)[-1]


def at_most_one(bits: Value) -> Value:
    """Whether no two bits are set."""
    return bits & bits - 1 == 0


def thermometer(number: Value, width: int) -> Value:
    """`width` bits, of which the lowest `number` are set."""
    bits = width.bit_length()
    ones = Const(-1, width).as_unsigned()
    return Mux(number[bits:].any(), ones, ~(ones << number[:bits])[:width])


def doubled(mask: Value) -> Value:
    """Each bit twice."""
    return Cat(bit.replicate(2) for bit in mask)


def ones_in(mask: Value) -> Value:
    return Value.cast(sum(mask))[: len(mask).bit_length()]


def reading(mask: Value) -> Value:
    """The number of ones in a thermometer code."""
    tops = mask & ~(mask >> 1)
    return Cat(
        (tops & sum(1 << index for index in range(len(mask)) if index + 1 >> bit & 1)).any()
        for bit in range(len(mask).bit_length())
    )
