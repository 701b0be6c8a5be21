"""Many small values, stored as *planes*: one vector for each bit position.

Any subset of them changes in a handful of vector operations, which keeps simulation fast.
"""

import operator
from collections.abc import Sequence
from functools import reduce
from itertools import combinations, pairwise
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.hdl import Assert

from waferlab.hdl.lib.arbiter import one_hot_index
from waferlab.hdl.lib.logic import any_of, named

# An FPGA has a free enable on each flip-flop, but synthesis finds it only in logic that is written
# a bit at a time. A simulator pays for each of those bits, so wider planes are stored whole.
_NARROW = 8


def where(condition: Value, if_set: Value, if_clear: Value) -> Value:
    """A multiplexer for each bit."""
    return condition & if_set | ~condition & if_clear


def number_at(planes: Sequence[Value], index: Value) -> Value:
    """The number that `planes` hold at position `index`, or 0 past the end."""
    return Cat(plane.bit_select(index, 1) for plane in planes)


def lowest_position(m: Module, plane: Value) -> Value:
    """The index of the lowest set bit, or 0 if there is none."""
    return one_hot_index(named(m, "lowest", (plane & -plane)[: len(plane)]))


def overwrite(plane: Value, which: Value, bit: Value) -> Value:
    """`plane`, with `bit` at the positions in `which`."""
    return plane & ~which | Mux(bit, which, 0)


def store(m: Module, planes: Sequence[Signal], which: Value, number: Value) -> None:
    """Put one number at the positions in `which`."""
    for bit, plane in enumerate(planes):
        if len(plane) > _NARROW:
            m.d.sync += plane.eq(overwrite(plane, which, number[bit]))
        else:
            m.d.sync += [old.eq(Mux(which[at], number[bit], old)) for at, old in enumerate(plane)]


def increment(m: Module, planes: Sequence[Signal], which: Value) -> None:
    """Add one to the numbers at the positions in `which`, wrapping round."""
    carry = which
    for plane in planes:
        m.d.sync += plane.eq(plane ^ carry)
        carry = carry & plane


def holding(planes: Sequence[Value], number: int) -> Value:
    """The positions at which `planes` hold `number`."""
    matches = (plane if number >> bit & 1 else ~plane for bit, plane in enumerate(planes))
    return reduce(operator.and_, matches)


def in_several(planes: Sequence[Value]) -> Value:
    """The positions at which more than one plane is set."""
    return any_of(a & b for a, b in combinations(planes, 2))


def gaps(planes: Sequence[Value]) -> Value:
    """The positions at which `planes` are not a thermometer code."""
    return any_of(upper & ~lower for lower, upper in pairwise(planes))


class Pointers:
    """`count` binary counters that wrap."""

    def __init__(self, name: str, *, count: int, bits: int) -> None:
        self._planes = [Signal(count, name=f"{name}_bit{bit}") for bit in range(bits)]

    def step(self, m: Module, which: Value) -> None:
        increment(m, self._planes, which)

    def __getitem__(self, index: Value) -> Value:
        return number_at(self._planes, index)


class Levels:
    """`count` up-and-down counters from 0 to `limit`, in thermometer code."""

    def __init__(self, m: Module, name: str, *, count: int, limit: int) -> None:
        if limit < 1:
            raise ValueError(f"limit must be at least 1, not {limit}")
        self._planes = [Signal(count, name=f"{name}_above{level}") for level in range(limit)]
        m.d.sync += Assert(gaps(self._planes) == 0, "a level is not a thermometer code")

    def at_least(self, level: int) -> Signal:
        """A bit for each counter that has reached `level`."""
        if not 1 <= level <= len(self._planes):
            raise ValueError(f"level must be 1 to {len(self._planes)}, not {level}")
        return self._planes[level - 1]

    def step(self, m: Module, *, up: Value, down: Value) -> None:
        rise, fall = up & ~down, down & ~up
        below: list[Any] = [rise, *self._planes[:-1]]
        above: list[Any] = [*self._planes[1:], 0]
        for plane, lower, upper in zip(self._planes, below, above, strict=True):
            m.d.sync += plane.eq(plane & ~fall | upper | rise & lower)
        m.d.sync += [
            Assert(rise & self._planes[-1] == 0, "a level rises past its limit"),
            Assert(fall & ~self._planes[0] == 0, "a level falls below zero"),
        ]
