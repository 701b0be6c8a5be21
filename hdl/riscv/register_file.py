"""The 32 integer registers."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.hdl import Assert, MemoryData
from amaranth.lib import data, memory
from amaranth.lib.wiring import In, Out

from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.wipe import wipe

WRITEBACK = data.StructLayout({"valid": 1, "register": 5, "value": 32})


class RegisterFile(Component):
    """Reads take no cycle, and see the write of the same cycle. x0 must never be written.

    If it `wipes`, reset must hold `write.value` at `reset_value` from its second cycle on, so that
    only the ones in that value need a gate.
    """

    def __init__(self, *, read_ports: int, wipes: bool, reset_value: int) -> None:
        self._wipes, self._reset_value = wipes, reset_value
        super().__init__(
            {
                "write": In(WRITEBACK),
                "select": In(5).array(read_ports),
                "value": Out(32).array(read_ports),
            }
        )
        self.words = MemoryData(shape=32, depth=32, init=[])

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        words: Any = memory.Memory(self.words)
        m.submodules.words = words
        writer = words.write_port()
        m.d.comb += [
            writer.en.eq(self.write.valid),
            writer.addr.eq(self.write.register),
            writer.data.eq(self.write.value),
        ]
        if self._wipes:
            wiping = wipe(m, self.words.depth)
            was_reset = Signal(init=1)
            m.d.sync += was_reset.eq(0)
            with m.If(wiping.active & was_reset):
                m.d.comb += [
                    writer.en.eq(1),
                    writer.addr.eq(wiping.address),
                    writer.data.eq(self.write.value & ~self._reset_value),
                ]
        m.d.sync += Assert(~self.write.valid | self.write.register.any(), "x0 is written")
        for select, value in zip(self.select, self.value, strict=True):
            reader = words.read_port(domain="comb")
            fresh = self.write.valid & (self.write.register == select)
            m.d.comb += [
                reader.addr.eq(select),
                value.eq(Mux(fresh, self.write.value, reader.data)),
            ]
        return m
