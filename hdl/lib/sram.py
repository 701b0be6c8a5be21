"""A synchronous single-port SRAM: the one module to swap for a foundry's macro."""

from typing import Any

from amaranth import Module, Mux
from amaranth.hdl import MemoryData
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out

from waferlab.hdl.lib.component import Component


class SramPort(wiring.Signature):
    """One access a cycle. It writes the bytes in `write`, or reads when there are none.

    `read_data` is valid in the cycle after a read, and means nothing otherwise.
    """

    def __init__(self, *, rows: int, word_bytes: int) -> None:
        if rows < 1 or word_bytes < 1:
            raise ValueError(f"an SRAM needs a row and a byte, not {rows} rows of {word_bytes}")
        self.rows, self.word_bytes = rows, word_bytes
        super().__init__(
            {
                "enable": Out(1),
                "row": Out(range(rows)),
                "write": Out(word_bytes),
                "write_data": Out(8 * word_bytes),
                "read_data": In(8 * word_bytes),
            }
        )


class Sram(Component):
    def __init__(self, *, rows: int, word_bytes: int) -> None:
        super().__init__({"port": In(SramPort(rows=rows, word_bytes=word_bytes))})
        self.words = MemoryData(shape=8 * word_bytes, depth=rows, init=[])

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        words: Any = memory.Memory(self.words)
        m.submodules.words = words
        writer, reader = words.write_port(granularity=8), words.read_port()
        m.d.comb += [
            writer.addr.eq(self.port.row),
            writer.data.eq(self.port.write_data),
            writer.en.eq(Mux(self.port.enable, self.port.write, 0)),
            reader.addr.eq(self.port.row),
            reader.en.eq(self.port.enable & ~self.port.write.any()),
            self.port.read_data.eq(reader.data),
        ]
        return m
