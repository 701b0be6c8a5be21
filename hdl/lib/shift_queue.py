"""A queue of a few words, in flip-flops."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.hdl import Assert
from amaranth.lib import stream
from amaranth.lib.wiring import In, Out

from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named


class ShiftQueue(Component):
    """A word can leave in the cycle after it enters. All outputs come from registers.

    A full queue takes nothing, even as a word leaves. So the last two slots share a multiplexer,
    and a queue of two is smaller than one in LUT RAM. `filled` has a bit for each slot in use.
    """

    def __init__(self, shape: Any, *, depth: int) -> None:
        if depth < 2:
            raise ValueError(f"depth must be at least 2, not {depth}")
        words = stream.Signature(shape)
        super().__init__({"i": In(words), "o": Out(words), "filled": Out(depth)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        filled, depth = self.filled, len(self.filled)
        slots = [
            Signal(len(Cat(self.i.payload)), name=f"slot{at}", reset_less=True)
            for at in range(depth)
        ]
        m.d.comb += [
            self.i.ready.eq(~filled[-1]),
            self.o.valid.eq(filled[0]),
            self.o.payload.eq(slots[0]),
        ]
        push = named(m, "push", self.i.valid & self.i.ready)
        pop = named(m, "pop", self.o.valid & self.o.ready)
        with m.If(push | pop):
            left = named(m, "left", Mux(pop, filled[1:], filled))
            m.d.sync += filled.eq(Mux(push, Cat(1, left), left))
            new = named(m, "new", Mux(filled[-1], slots[-1], self.i.payload))
            for at, slot in enumerate(slots):
                behind = filled[at + 1] if at + 1 < depth else 0
                with m.If(pop & behind | push & ~left[at]):
                    m.d.sync += slot.eq(Mux(behind, slots[at + 1], new) if at < depth - 2 else new)
        m.d.sync += Assert(filled[1:] & ~filled == 0, "the slots in use have a gap")
        return m
