"""The frames of `firmware/slip.py`, when they hold whole words. Each end buffers one."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import stream
from amaranth.lib.crc.catalog import CRC32_ISO_HDLC
from amaranth.lib.wiring import In, Out

from waferlab.firmware.slip import END, ESCAPE, ESCAPED_END, ESCAPED_ESCAPE
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.ram import RegisterFile


def _checked(words: int) -> int:
    if words < 2:
        raise ValueError(f"a frame needs at least 2 words, one for its checksum, not {words}")
    return words


class FrameReceiver(Component):
    """Shows a sound frame until it is `done` with, and meanwhile loses any other.

    `length` leaves out the checksum. `word` follows `address` by a cycle. Bytes may come in every
    other cycle at most.
    """

    def __init__(self, words: int) -> None:
        self._words = _checked(words)
        super().__init__(
            {
                "valid": In(1),
                "byte": In(8),
                "has_frame": Out(1),
                "length": Out(range(words)),
                "address": In(range(words)),
                "word": Out(32),
                "done": In(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.crc = crc = CRC32_ISO_HDLC(data_width=8).create()
        buffer = RegisterFile(m, "buffer", shape=32, depth=self._words)
        count = Signal(range(4 * self._words + 1))
        earlier = Signal(24)
        escaped = Signal()
        spoiled = Signal()
        m.d.comb += [
            crc.data.eq(Mux(escaped, Mux(self.byte == ESCAPED_END, END, ESCAPE), self.byte)),
            self.word.eq(buffer.fetch(self.address, when=1)),
        ]
        buffer.write(count[2:], Cat(earlier, crc.data), when=crc.valid & count[:2].all())

        with m.If(self.done):
            m.d.sync += self.has_frame.eq(0)
        with m.If(self.valid & (self.byte == END)):
            m.d.comb += crc.start.eq(1)
            m.d.sync += [count.eq(0), escaped.eq(0), spoiled.eq(0)]
            with m.If(crc.match_detected & ~spoiled & (count[:2] == 0) & (count > 4)):
                m.d.sync += [self.has_frame.eq(1), self.length.eq(count[2:] - 1)]
        with m.Elif(self.valid):
            m.d.sync += escaped.eq(self.byte == ESCAPE)
            with m.If(self.has_frame | (count == 4 * self._words)):
                m.d.sync += spoiled.eq(1)
            with m.Elif(self.byte != ESCAPE):
                m.d.comb += crc.valid.eq(1)
                m.d.sync += [count.eq(count + 1), earlier.eq(Cat(earlier[8:], crc.data))]
        return m


class FrameSender(Component):
    """`send` sends the first `length` words that were written, which it keeps for another time."""

    def __init__(self, words: int) -> None:
        self._words = _checked(words)
        super().__init__(
            {
                "write": In(1),
                "address": In(range(words)),
                "word": In(32),
                "length": In(range(words)),
                "send": In(1),
                "idle": Out(1),
                "o": Out(stream.Signature(8)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.crc = crc = CRC32_ISO_HDLC(data_width=8).create()
        buffer = RegisterFile(m, "buffer", shape=32, depth=self._words)
        buffer.write(self.address, self.word, when=self.write)
        count = Signal(range(4 * self._words + 1))
        byte = Signal(8)
        at_checksum = count[2:] == self.length
        word = Mux(at_checksum, crc.crc, buffer.fetch(count[2:], when=1))
        m.d.comb += crc.data.eq(byte)

        def emit(value: Any, then: str) -> None:
            m.d.comb += [self.o.valid.eq(1), self.o.payload.eq(value)]
            with m.If(self.o.ready):
                m.next = then

        with m.FSM():
            with m.State("idle"):
                m.d.comb += [self.idle.eq(1), crc.start.eq(1)]
                m.d.sync += count.eq(0)
                with m.If(self.send):
                    m.next = "open"
            with m.State("open"):
                emit(END, "pick")
            with m.State("pick"):
                m.d.sync += byte.eq(word.word_select(count[:2], 8))
                m.next = "count"
                with m.If(count[2:] > self.length):
                    m.next = "close"
            with m.State("count"):
                m.d.comb += crc.valid.eq(~at_checksum)
                m.d.sync += count.eq(count + 1)
                m.next = "byte"
            with m.State("byte"):
                with m.If(byte.matches(END, ESCAPE)):
                    emit(ESCAPE, "escaped")
                with m.Else():
                    emit(byte, "pick")
            with m.State("escaped"):
                emit(Mux(byte == END, ESCAPED_END, ESCAPED_ESCAPE), "pick")
            with m.State("close"):
                emit(END, "idle")
        return m
