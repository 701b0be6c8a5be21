"""Many small counters, stored as one vector for each bit position.

Any subset of them steps in a handful of vector operations, which keeps simulation fast.
"""

from typing import Any

from amaranth import Cat, Module, Signal, Value


class Pointers:
    """`count` binary counters that wrap."""

    def __init__(self, name: str, *, count: int, bits: int) -> None:
        self._planes = [Signal(count, name=f"{name}_bit{bit}") for bit in range(bits)]

    def step(self, m: Module, which: Value) -> None:
        carry: Any = which
        for plane in self._planes:
            m.d.sync += plane.eq(plane ^ carry)
            carry = carry & plane

    def __getitem__(self, index: Value) -> Value:
        return Cat(plane.bit_select(index, 1) for plane in self._planes)


class Levels:
    """`count` up-and-down counters from 0 to `limit`, in thermometer code."""

    def __init__(self, name: str, *, count: int, limit: int) -> None:
        self._planes = [Signal(count, name=f"{name}_above{level}") for level in range(limit)]

    def at_least(self, level: int) -> Signal:
        """A bit for each counter that has reached `level`, which is 1 or more."""
        return self._planes[level - 1]

    def step(self, m: Module, *, up: Value, down: Value) -> None:
        rise, fall = Signal.like(self._planes[0]), Signal.like(self._planes[0])
        m.d.comb += [rise.eq(up & ~down), fall.eq(down & ~up)]
        below: list[Any] = [rise, *self._planes[:-1]]
        above: list[Any] = [*self._planes[1:], 0]
        for plane, lower, upper in zip(self._planes, below, above, strict=True):
            m.d.sync += plane.eq(plane & ~fall | upper | rise & lower)
