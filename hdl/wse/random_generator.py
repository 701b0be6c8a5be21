"""The PE's random generator."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib.wiring import In

from waferlab.firmware.wse.registers import RANDOM_SEED
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named
from waferlab.hdl.wse.ports import RegisterPort
from waferlab.hdl.wse.register_bus import show


class RandomGenerator(Component):
    """Xorshift. It keeps its state xor `position`, an input, so that every tile resets alike."""

    def __init__(self) -> None:
        super().__init__({"position": In(32), "step": In(1), "registers": In(RegisterPort())})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        port = self.registers
        kept = Signal(32, init=RANDOM_SEED)
        state = named(m, "state", kept ^ self.position)
        show(m, port, state)

        mixed = (state ^ state << 13)[:32]
        mixed ^= mixed >> 17
        following = Signal(32)
        m.d.comb += following.eq(Mux(self.step, mixed ^ mixed << 5, state))
        with m.If(port.write):
            m.d.comb += following.word_select(port.index[0], 16).eq(port.write_data)
        m.d.sync += kept.eq(following ^ self.position)
        return m
