"""A small memory that serves several windows at once."""

from typing import Any

from amaranth import Module, Mux
from amaranth.lib import memory
from amaranth.lib.wiring import In

from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.crossbar import Banking, BankPort
from waferlab.hdl.lib.wipe import wipe


class Scratchpad(Component):
    """One write and `readers` reads a cycle. A read gives the old data, in the next cycle.

    It ignores the bits of an address from `size` up. While reset lasts, it zeroes a window's worth
    in each cycle.
    """

    def __init__(self, banking: Banking, *, size: int, readers: int) -> None:
        if size < banking.window_bytes or size & size - 1:
            raise ValueError(
                f"size must be a power of two from {banking.window_bytes} up, not {size}"
            )
        if readers < 1:
            raise ValueError(f"readers must be at least 1, not {readers}")
        self._word_bytes, self._rows = banking.word_bytes, size // banking.window_bytes
        port = In(BankPort(banking))
        super().__init__({"writer": port, "readers": port.array(readers)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        size, writer = self._word_bytes, self.writer
        wiping = wipe(m, self._rows)
        for half, name in enumerate(("even", "odd")):
            words: Any = memory.Memory(shape=8 * size, depth=self._rows, init=[])
            m.submodules[name] = words
            port = words.write_port(granularity=8)
            m.d.comb += [
                port.addr.eq(writer.window[half].pair),
                port.data.eq(writer.write_data.word_select(half, 8 * size)),
                port.en.eq(Mux(writer.go, writer.write.word_select(half, size), 0)),
            ]
            with m.If(wiping.active):
                m.d.comb += [port.addr.eq(wiping.address), port.data.eq(0), port.en.eq(-1)]
            for reader in self.readers:
                port = words.read_port()
                m.d.comb += [
                    port.addr.eq(reader.window[half].pair),
                    port.en.eq(reader.go),
                    reader.read_data.word_select(half, 8 * size).eq(port.data),
                ]
        return m
