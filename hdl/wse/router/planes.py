"""Operations on planes. A list of planes holds a small number, or a set, for each color."""

import operator
from collections.abc import Iterable, Sequence
from functools import reduce

from amaranth import Cat, Module, Signal, Value


def named(m: Module, name: str, value: Value) -> Signal:
    """`value` as a Signal, so that it is computed once however often it is used."""
    signal = Signal(len(value), name=name)
    m.d.comb += signal.eq(value)
    return signal


def union(planes: Iterable[Value]) -> Value:
    return reduce(operator.or_, planes)


def where(condition: Value, if_set: Value, if_clear: Value) -> Value:
    """A multiplexer for each color."""
    return condition & if_set | ~condition & if_clear


def lookup(planes: Sequence[Value], one_hot: Value) -> Value:
    """The number that `planes` hold for one color, or 0 for no color."""
    return Cat((plane & one_hot).any() for plane in planes)


def increment(m: Module, planes: Sequence[Signal], colors: Value) -> None:
    """Add one to the number of each of `colors`, wrapping round."""
    carry = colors
    for plane in planes:
        m.d.sync += plane.eq(plane ^ carry)
        carry = carry & plane


def holding(planes: Sequence[Value], number: int) -> Value:
    """The colors for which `planes` hold `number`."""
    matches = (plane if number >> bit & 1 else ~plane for bit, plane in enumerate(planes))
    return reduce(operator.and_, matches)


def select(planes: Sequence[Value], choices: Sequence[Value]) -> Value:
    """For each color, its bit of the choice that `planes` number."""
    return union(holding(planes, number) & choice for number, choice in enumerate(choices))
