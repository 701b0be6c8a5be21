"""The 32 integer registers."""

from typing import Any

from amaranth import Module, Mux
from amaranth.hdl import Assert, MemoryData
from amaranth.lib import data, memory
from amaranth.lib.wiring import In, Out

from waferlab.hdl.lib.component import Component

WRITEBACK = data.StructLayout({"valid": 1, "register": 5, "value": 32})


class RegisterFile(Component):
    """Reads take no cycle, and see the write of the same cycle. x0 must never be written."""

    def __init__(self, *, read_ports: int) -> None:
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
        m.d.sync += Assert(~self.write.valid | self.write.register.any(), "x0 is written")
        for select, value in zip(self.select, self.value, strict=True):
            reader = words.read_port(domain="comb")
            fresh = self.write.valid & (self.write.register == select)
            m.d.comb += [
                reader.addr.eq(select),
                value.eq(Mux(fresh, self.write.value, reader.data)),
            ]
        return m
