"""The host's way into a tile: packets in on two colors, tagged replies out on the third."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.hdl import Assert, Format
from amaranth.lib import data, stream, wiring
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
from waferlab.hdl.lib.logic import is_below, named
from waferlab.hdl.lib.shift_queue import ShiftQueue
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
        m.submodules.words = queue = ShiftQueue(32, depth=2)
        wiring.connect(m, wiring.flipped(self.i), queue.i)
        words = queue.o
        header, span = struct(HEADER)(words.payload[: HEADER.width]), struct(SPAN)(words.payload)
        item = self.o.payload
        awaits_span = Signal()
        ours = Signal()
        count = Signal(16)
        done = Signal(16)  # counting down would need a multiplexer to load it
        wordless = self._commands & (item.action == Command.READ16)
        in_body = named(m, "in_body", done != count)
        has_item = named(m, "has_item", in_body & (words.valid | wordless))
        item_done = named(m, "item_done", has_item & (self.o.ready | ~ours))
        m.d.comb += [
            words.ready.eq(~in_body | item_done & ~wordless),
            item.word.eq(words.payload),
            self.o.valid.eq(has_item & ours),
        ]
        action = Signal.like(item.action)
        address = Signal.like(item.address)
        m.d.comb += [item.action.eq(action), item.address.eq(address)]
        with m.If(item_done):
            m.d.sync += done.eq(done + 1)
            if self._commands:
                m.d.sync += address.eq(address + Mux(action == Command.WRITE32, 4, 2))
        with m.Elif(~in_body & words.valid):
            m.d.sync += awaits_span.eq(~awaits_span)
            with m.If(awaits_span):
                m.d.sync += [address.eq(span.address), count.eq(span.count)]
            with m.Else():
                named_here = ~(is_below(self.x, header.first_x) | is_below(header.last_x, self.x))
                m.d.sync += [
                    action.eq(header.action),
                    ours.eq(named_here & (header.action < self._actions)),
                ]
        # Synthesis finds a flip-flop's free clear only in its last assignment.
        begins = named(m, "begins", ~in_body & words.valid & awaits_span)
        with m.If(begins):
            m.d.sync += done.eq(0)
        with m.If(begins & wordless & ~ours):
            m.d.sync += count.eq(0)
        m.d.comb += self.asleep.eq(~self.i.valid & ~item_done & (in_body | ~words.valid))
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
        m.submodules.answers = answers = ShiftQueue(16, depth=3)
        bus, item = self.bus, items.payload
        is_read, is_word = item.action == Command.READ16, item.action == Command.WRITE32
        reading = Signal()
        high_half = Signal()
        nothing_there = Signal()
        no_room = Mux(reading, answers.filled[-2], answers.filled[-1])
        m.d.comb += [
            bus.valid.eq(items.valid & ~(is_read & no_room)),
            bus.write.eq(~is_read),
            bus.size.eq(Mux(is_word, 2, 1)),
            bus.address.eq(Cat(0, item.address[1] & ~is_word, item.address[2:])),
            bus.write_data.eq(Mux(is_word, item.word, item.word[:16].replicate(2))),
            items.ready.eq(bus.valid & (bus.ready | bus.error)),
            answers.i.valid.eq(reading),
            answers.i.payload.eq(Mux(nothing_there, 0, bus.read_data.word_select(high_half, 16))),
            answers.o.ready.eq(sender.ready),
        ]
        m.d.sync += [
            reading.eq(items.ready & is_read),
            Assert(answers.i.ready | ~reading, "the queue of answers overflows"),
        ]
        with m.If(bus.valid):
            m.d.sync += [high_half.eq(bus.address[1]), nothing_there.eq(bus.error)]
        self._reply(m, sender, answers.o.valid, answers.o.payload, READ_REPLY)
        return reading

    def _stream_out(self, m: Module, sender: Interface[stream.Signature]) -> None:
        m.submodules.outgoing = outgoing = ShiftQueue(Wavelet, depth=2)
        wavelet = outgoing.o.payload
        high_half = Signal()
        m.d.comb += [
            self.room[: len(self.stream_out)].eq(Mux(outgoing.i.ready, self.stream_out, 0)),
            outgoing.i.valid.eq(self.push & (self.wavelet.color < self._arch.program_colors)),
            outgoing.i.payload.eq(self.wavelet),
            outgoing.o.ready.eq(sender.ready & high_half),
        ]
        with m.If(sender.ready):
            m.d.sync += high_half.eq(~high_half)
        half = wavelet.payload.word_select(high_half, 16)
        self._reply(m, sender, outgoing.o.valid, half, wavelet.color)
