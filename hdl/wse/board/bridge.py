"""Answers a host's requests, as `firmware/wse/bridge.py` lays them out."""

import struct
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.wse import bridge as protocol
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.bridge import FRAME_WORDS, REPLY_WORDS, Identity, Order
from waferlab.hdl.boards.frames import FrameReceiver, FrameSender
from waferlab.hdl.lib import component
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import select
from waferlab.hdl.wse.board.analyser import AnalyserPort
from waferlab.hdl.wse.board.edges import Collector, Feeder
from waferlab.hdl.wse.ports import Link

_PATIENCE = 64  # cycles in which nothing moves, before a request is answered
_SETTLING = 8  # cycles, for what is under way to show


class Bridge(Component):
    """A request that repeats the last one's number gets the same reply, and does nothing.

    The counts are of cycles in which the mesh is awake, and of those in which it is also busy and
    not held. So they are a simulator's, in which no time passes while everything sleeps.

    `reset` is the mesh's. It lasts long enough to zero the memories, after our own reset too.
    """

    def __init__(self, arch: Arch, edges: int, identity: Identity) -> None:
        self._identity = [Const(each, 32) for (each,) in struct.iter_unpack("<I", identity.pack())]
        self._reset_cycles = arch.reset_cycles
        self._feeder, self._collector = Feeder(arch, edges), Collector(arch, edges)
        self._requests, self._replies = FrameReceiver(FRAME_WORDS), FrameSender(FRAME_WORDS)
        super().__init__(
            {
                "valid": In(1),
                "byte": In(8),
                "o": Out(stream.Signature(8)),
                "to_mesh": Out(Link(arch)).array(edges),
                "from_mesh": In(Link(arch)).array(edges),
                **dict.fromkeys(("asleep", "busy", "halted"), In(1)),
                "analyser": Out(AnalyserPort()),
                "hold": Out(1),
                "reset": Out(1, init=1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.requests = requests = self._requests
        m.submodules.replies = replies = self._replies
        m.submodules.feeder = feeder = self._feeder
        m.submodules.collector = collector = self._collector
        m.d.comb += [requests.valid.eq(self.valid), requests.byte.eq(self.byte)]
        wiring.connect(m, replies.o, wiring.flipped(self.o))
        for ours, theirs in (
            *zip(self.to_mesh, feeder.links, strict=True),
            *zip(self.from_mesh, collector.links, strict=True),
        ):
            wiring.connect(m, wiring.flipped(ours), theirs)
        reply: Any = Signal(component.struct(protocol.REPLY), init={"restarted": 1})
        counts = self._watch_mesh(m, reply)
        self._serve(m, reply, counts)
        return m

    def _watch_mesh(self, m: Module, reply: Any) -> Any:
        """Keeps the reply's flags up to date, and returns the words of the counts."""
        awake = Signal()
        works = Signal()
        cycles = Signal(protocol.COUNT_BITS)
        busy_cycles = Signal(protocol.COUNT_BITS)
        m.d.sync += [
            awake.eq(~self.asleep),
            works.eq(self.busy & ~self.hold),
            reply.asleep.eq(~awake & ~self._collector.waiting),
            reply.busy.eq(self.busy),
            reply.halted.eq(self.halted),
        ]
        with m.If(self.reset):
            m.d.sync += [cycles.eq(0), busy_cycles.eq(0)]
        with m.Elif(awake):
            m.d.sync += [cycles.eq(cycles + 1), busy_cycles.eq(busy_cycles + works)]
        m.d.comb += self.analyser.cycle.eq(cycles)
        return Cat(cycles[:32], busy_cycles[:32], cycles[32:], busy_cycles[32:])

    def _serve(self, m: Module, reply: Any, counts: Any) -> None:
        requests, replies = self._requests, self._replies
        header: Any = component.struct(protocol.REQUEST)(requests.word[: protocol.REQUEST.width])
        status = Signal(32 * REPLY_WORDS)  # taken at one instant
        wait = Signal(range(_PATIENCE + self._collector.search_cycles + 1))
        order = Signal(Order)
        identifies = Signal()
        offering = Signal()  # the request's next word
        m.d.sync += wait.eq(wait - 1)
        self._time_reset(m)
        moves = self._move_words(m, reply, offering, order)

        with m.FSM() as fsm:
            with m.State("listen"):
                with m.If(requests.has_frame):
                    m.next = "begin"
            with m.State("begin"):
                is_new = (header.sequence != reply.sequence) | header.reset | header.identify
                m.next = "send"
                with m.If(is_new | reply.restarted):
                    self._begin(m, header, reply)
                    m.d.sync += [order.eq(header.order), identifies.eq(header.identify)]
                    m.next = "await reset"
            with m.State("await reset"):
                m.d.sync += wait.eq(_PATIENCE + self._collector.search_cycles)
                with m.If(~self.reset & identifies):
                    m.next = "identify"
                with m.Elif(~self.reset):
                    m.next = "exchange"
            with m.State("identify"):
                number = (replies.length - REPLY_WORDS)[: (len(self._identity) - 1).bit_length()]
                m.d.comb += [replies.write.eq(1), replies.word.eq(select(number, self._identity))]
                with m.If(number == len(self._identity) - 1):
                    m.d.sync += wait.eq(_SETTLING)
                    m.next = "settle"
            with m.State("exchange"):
                m.d.comb += [
                    offering.eq((requests.address != requests.length) & wait.any()),
                    self.analyser.order.eq(order),
                    self._collector.ready.eq(replies.length < FRAME_WORDS - 2),
                ]
                with m.If(moves & (wait < _PATIENCE)):
                    m.d.sync += wait.eq(_PATIENCE)
                with m.If(wait == 0):
                    m.d.sync += wait.eq(_SETTLING)
                    m.next = "settle"
            with m.State("settle"):
                m.d.sync += status.eq(Cat(reply, counts))
                with m.If(wait == 0):
                    m.next = "report"
            with m.State("report"):
                m.d.comb += [
                    replies.write.eq(1),
                    replies.address.eq(~wait[:2]),
                    replies.word.eq(status.word_select(~wait[:2], 32)),
                ]
                m.d.sync += replies.length.eq(replies.length)
                with m.If(wait[:2] == 0):
                    m.next = "send"
            with m.State("send"):
                m.d.comb += replies.send.eq(1)
                m.d.sync += requests.address.eq(0)
                m.next = "sending"
            with m.State("sending"):
                m.d.comb += requests.done.eq(replies.idle)
                with m.If(replies.idle):
                    m.next = "listen"
        exchanges = (fsm.ongoing("exchange") | fsm.ongoing("settle")) & (order == Order.NONE)
        m.d.comb += self._collector.active.eq(exchanges & ~identifies)

    def _time_reset(self, m: Module) -> None:
        lasted = Signal(self._reset_cycles.bit_length())
        m.d.sync += lasted.eq(Mux(self.reset, lasted + 1, 0))
        with m.If(lasted[-1]):
            m.d.sync += self.reset.eq(0)

    def _begin(self, m: Module, header: Any, reply: Any) -> None:
        m.d.sync += [
            reply.sequence.eq(header.sequence),
            reply.taken.eq(0),
            reply.restarted.eq(reply.restarted & ~header.reset),
            self._feeder.edge.eq(header.edge),
            self._feeder.color.eq(header.color),
            self._requests.address.eq(1),
            self._replies.length.eq(REPLY_WORDS),
        ]
        with m.If(header.reset):
            m.d.sync += self.reset.eq(1)
        with m.If(header.reset | ~header.identify & (header.order == Order.NONE)):
            m.d.sync += self.hold.eq(header.hold)

    def _move_words(self, m: Module, reply: Any, offering: Signal, order: Signal) -> Any:
        """From the request to the feeder, and from the collector to the end of the reply.

        Under an order, the analyser takes the place of both. Returns whether a word moves.
        """
        requests, replies = self._requests, self._replies
        feeder, collector, analyser = self._feeder, self._collector, self.analyser
        is_fetched = Signal()  # the word at the request's address
        takes = feeder.i.ready | analyser.valid
        m.d.sync += is_fetched.eq(offering & ~takes)
        m.d.comb += [
            feeder.active.eq(offering & (order == Order.NONE)),
            feeder.i.payload.eq(requests.word),
            feeder.i.valid.eq(feeder.active & is_fetched),
            analyser.valid.eq(offering & is_fetched & (order != Order.NONE)),
            analyser.number.eq(reply.taken),
            analyser.word.eq(requests.word),
            analyser.collected.eq(collector.payload),
            replies.write.eq(collector.valid | analyser.answers),
            replies.address.eq(replies.length),
            replies.word.eq(Mux(analyser.answers, analyser.answer, collector.payload)),
        ]
        with m.If(takes):
            m.d.sync += [reply.taken.eq(reply.taken + 1), requests.address.eq(requests.address + 1)]
        with m.If(replies.write):
            m.d.sync += replies.length.eq(replies.length + 1)
        with m.If(collector.valid):
            m.d.sync += [reply.edge.eq(collector.edge), reply.color.eq(collector.color)]
        return takes | collector.valid | analyser.answers
