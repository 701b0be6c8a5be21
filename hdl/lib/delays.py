"""Latency. Only tokens move through the delay lines, while the items wait in memories."""

from typing import Any, NamedTuple

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.hdl import Assert
from amaranth.lib import stream
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from waferlab.hdl.lib.component import Component


class Delayed(NamedTuple):
    value: Value
    moving: Value  # something other than zero is entering the line, or is in it


def delayed(m: Module, name: str, value: Value, cycles: int) -> Delayed:
    if not cycles:
        return Delayed(value, value.any())
    line = Signal(cycles * len(value), name=name)
    moving = value.any() | line.any()
    with m.If(moving):
        m.d.sync += line.eq(Cat(value, line))
    return Delayed(line[-len(value) :], moving)


class LateQueue(Component):
    """A queue whose items are offered `latency` cycles after they enter. It must never overflow."""

    def __init__(self, shape: Any, *, depth: int, latency: int) -> None:
        if latency < 1:
            raise ValueError(f"latency must be at least 1, not {latency}")
        self._depth, self._latency = depth, latency
        super().__init__(
            {
                "i": In(stream.Signature(shape, always_ready=True)),
                "o": Out(stream.Signature(shape)),
                "level": Out(range(depth + 1)),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        item = Value.cast(self.i.payload)
        items: Any = SyncFIFO(width=len(item), depth=self._depth)
        m.submodules.items = items
        tokens = delayed(m, "tokens", self.i.valid, self._latency - 1)
        ripe, leaves = Signal.like(self.level), self.o.valid & self.o.ready
        m.d.sync += ripe.eq(ripe + tokens.value - leaves)
        m.d.comb += [
            items.w_en.eq(self.i.valid),
            items.w_data.eq(item),
            items.r_en.eq(leaves),
            self.o.valid.eq(ripe.any()),
            # The engine then leaves the memory alone while there is nothing to offer.
            self.o.payload.eq(Mux(self.o.valid, items.r_data, 0)),
            self.level.eq(items.level),
            self.asleep.eq(~tokens.moving & ~leaves),
        ]
        m.d.sync += Assert(items.w_rdy | ~self.i.valid, "an item finds its queue full")
        return m
