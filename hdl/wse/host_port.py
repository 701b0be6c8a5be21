"""The host's way into a tile: packets in on two colors, tagged replies out on the third."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.hdl import Assert, Format
from amaranth.lib import data, stream
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.core import ADDRESS_BITS
from waferlab.firmware.wse.fabric import (
    COLOR_BITS,
    COORDINATE_BITS,
    HEADER,
    READ_REPLY,
    REPLY,
    SPAN,
    Command,
)
from waferlab.hdl.lib.component import Component, Interface, struct
from waferlab.hdl.lib.logic import named
from waferlab.hdl.riscv.ports import DataPort
from waferlab.hdl.wse.ports import Wavelet

HOST_SENDERS = 3  # read replies, streams out, streams in

ITEM = data.StructLayout({"action": COLOR_BITS, "address": 16, "word": 32})


class PacketParser(Component):
    """Turns the packets that name column `x` into `count` items each, and drops the others.

    Only actions below `actions` are known. `commands` says that they are `Command`s.
    """

    def __init__(self, *, actions: int, commands: bool) -> None:
        self._actions, self._commands = actions, commands
        super().__init__(
            {
                "i": In(stream.Signature(32)),
                "o": Out(stream.Signature(ITEM)),
                "x": In(COORDINATE_BITS),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.words = words = SyncFIFO(width=32, depth=2)
        header, span = struct(HEADER)(words.r_data[: HEADER.width]), struct(SPAN)(words.r_data)
        item = self.o.payload
        awaits_span = Signal()
        ours = Signal()
        count = Signal(16)
        wordless = self._commands & (item.action == Command.READ16)
        in_body = named(m, "in_body", count != 0)
        has_item = named(m, "has_item", in_body & (words.r_rdy | wordless))
        item_done = named(m, "item_done", has_item & (self.o.ready | ~ours))
        m.d.comb += [
            words.w_en.eq(self.i.valid),
            words.w_data.eq(self.i.payload),
            self.i.ready.eq(words.w_rdy),
            words.r_en.eq(~in_body | item_done & ~wordless),
            item.word.eq(words.r_data),
            self.o.valid.eq(has_item & ours),
        ]
        action = Signal.like(item.action)
        address = Signal.like(item.address)
        m.d.comb += [item.action.eq(action), item.address.eq(address)]
        with m.If(item_done):
            m.d.sync += count.eq(count - 1)
            if self._commands:
                m.d.sync += address.eq(address + Mux(action == Command.WRITE32, 4, 2))
        with m.Elif(~in_body & words.r_rdy):
            m.d.sync += awaits_span.eq(~awaits_span)
            with m.If(awaits_span):
                m.d.sync += [address.eq(span.address), count.eq(span.count)]
                with m.If(wordless & ~ours):
                    m.d.sync += count.eq(0)
            with m.Else():
                named_here = (header.first_x <= self.x) & (self.x <= header.last_x)
                m.d.sync += [
                    action.eq(header.action),
                    ours.eq(named_here & (header.action < self._actions)),
                ]
        m.d.comb += self.asleep.eq(~self.i.valid & ~item_done & (in_body | ~words.r_rdy))
        return m


class HostPort(Component):
    """Takes the host's colors, and the colors in `stream_out`, off the ramp."""

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                "push": In(1),
                "wavelet": In(Wavelet),
                "room": Out(arch.colors),
                "senders": Out(stream.Signature(Wavelet)).array(HOST_SENDERS),
                "bus": Out(DataPort(ADDRESS_BITS)),
                "x": In(COORDINATE_BITS),
                "stream_out": In(arch.program_colors),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        arch = self._arch
        m.submodules.commands = commands = PacketParser(actions=len(Command), commands=True)
        m.submodules.streams = streams = PacketParser(actions=arch.program_colors, commands=False)
        for parser, own in ((commands, arch.command_color), (streams, arch.stream_color)):
            m.d.comb += [
                parser.x.eq(self.x),
                parser.i.valid.eq(self.push & (self.wavelet.color == own)),
                parser.i.payload.eq(self.wavelet.payload),
                self.room[own].eq(parser.i.ready),
            ]
        m.d.comb += self.room[arch.reply_color].eq(1)
        with m.If(self.push):
            color = self.wavelet.color
            lost = Format("a wavelet of color {} finds no room", color)
            m.d.sync += Assert(self.room.bit_select(color, 1), lost)

        read_replies, stream_replies, stream_in = self.senders
        reading = self._serve_commands(m, commands.o, read_replies)
        self._stream_out(m, stream_replies)
        m.d.comb += [
            stream_in.valid.eq(streams.o.valid),
            stream_in.payload.color.eq(streams.o.payload.action),
            stream_in.payload.payload.eq(streams.o.payload.word),
            streams.o.ready.eq(stream_in.ready),
            self.asleep.eq(commands.asleep & streams.asleep & ~reading & ~self.bus.valid),
        ]
        return m

    def _reply(
        self, m: Module, sender: Interface[stream.Signature], valid: Any, value: Any, source: Any
    ) -> None:
        reply: Any = Signal(struct(REPLY))
        m.d.comb += [
            reply.value.eq(value),
            reply.x.eq(self.x),
            reply.source.eq(source),
            sender.valid.eq(valid),
            sender.payload.color.eq(self._arch.reply_color),
            sender.payload.payload.eq(reply),
        ]

    def _serve_commands(
        self, m: Module, items: Interface[stream.Signature], sender: Interface[stream.Signature]
    ) -> Signal:
        # One entry for the read under way, one being sent, and one to cover the ramp's latency.
        answers: Any = SyncFIFO(width=16, depth=3)
        m.submodules.answers = answers
        bus, item = self.bus, items.payload
        is_read, is_word = item.action == Command.READ16, item.action == Command.WRITE32
        reading = Signal()
        high_half = Signal()
        nothing_there = Signal()
        m.d.comb += [
            bus.valid.eq(items.valid & (~is_read | (answers.level + reading < answers.depth))),
            bus.write.eq(~is_read),
            bus.size.eq(Mux(is_word, 2, 1)),
            bus.address.eq(Cat(0, item.address[1] & ~is_word, item.address[2:])),
            bus.write_data.eq(Mux(is_word, item.word, item.word[:16].replicate(2))),
            items.ready.eq(bus.valid & (bus.ready | bus.error)),
            answers.w_en.eq(reading),
            answers.w_data.eq(Mux(nothing_there, 0, bus.read_data.word_select(high_half, 16))),
            answers.r_en.eq(sender.ready),
        ]
        m.d.sync += [
            reading.eq(items.ready & is_read),
            Assert(answers.level + reading <= answers.depth, "the queue of answers overflows"),
        ]
        with m.If(bus.valid):
            m.d.sync += [high_half.eq(bus.address[1]), nothing_there.eq(bus.error)]
        self._reply(m, sender, answers.r_rdy, answers.r_data, READ_REPLY)
        return reading

    def _stream_out(self, m: Module, sender: Interface[stream.Signature]) -> None:
        m.submodules.outgoing = outgoing = SyncFIFO(width=Wavelet.size, depth=2)
        wavelet = Wavelet(outgoing.r_data)
        high_half = Signal()
        m.d.comb += [
            self.room[: len(self.stream_out)].eq(Mux(outgoing.w_rdy, self.stream_out, 0)),
            outgoing.w_en.eq(self.push & (self.wavelet.color < self._arch.program_colors)),
            outgoing.w_data.eq(self.wavelet),
            outgoing.r_en.eq(sender.ready & high_half),
        ]
        with m.If(sender.ready):
            m.d.sync += high_half.eq(~high_half)
        half = wavelet.payload.word_select(high_half, 16)
        self._reply(m, sender, outgoing.r_rdy, half, wavelet.color)
