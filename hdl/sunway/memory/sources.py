"""What uses the DRAM besides the DMA engine: direct accesses, the MPE, and the other groups."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.hdl import Assert
from amaranth.lib import stream, wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from waferlab.firmware.sunway.arch import Arch
from waferlab.firmware.sunway.trace import Access, Agent
from waferlab.hdl.lib.arbiter import RoundRobin
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named
from waferlab.hdl.sunway.memory.buses import (
    ACCESS,
    LINE_WORDS,
    PEER_DEPTH,
    PEERS,
    REQUEST,
    Give,
    PeerLink,
    peer_of,
)
from waferlab.hdl.sunway.memory.commands import Charge, Offers, offer_access
from waferlab.hdl.sunway.memory.poller import Poller, PollPort
from waferlab.hdl.sunway.ports import SITE

_Requests = stream.Signature(REQUEST)


def _queue(m: Module, name: str, item: Any, valid: Value, depth: int) -> Any:
    """Its sender counts credits, so it has room."""
    queue: Any = SyncFIFO(width=len(item.as_value()), depth=depth)
    m.submodules[name] = queue
    m.d.comb += [queue.w_en.eq(valid), queue.w_data.eq(item)]
    m.d.sync += Assert(queue.w_rdy | ~valid, "a request finds its queue full")
    return queue


class Directs(Component):
    """Fetches the CPEs' direct accesses, one in every `direct_cycles`."""

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {"site": In(SITE), "poll": Out(PollPort()), "o": Out(Offers), "asleep": Out(1)}
        )

    def elaborate(self, platform: Any) -> Module:
        m, command = Module(), self.o.payload.command
        m.submodules.poller = poller = Poller()
        wiring.connect(m, poller.port, wiring.flipped(self.poll))
        access, pause = Signal(ACCESS), Signal(range(self._arch.direct_cycles))
        with m.If(self.poll.ask.valid & self.poll.ask.ready):
            m.d.sync += pause.eq(self._arch.direct_cycles - 1)
        with m.Elif(pause.any()):
            m.d.sync += pause.eq(pause - 1)
        with m.If(poller.arrives):
            m.d.sync += [access.eq(self.poll.answer), self.o.valid.eq(1)]
        with m.If(self.o.valid):
            m.d.sync += self.o.valid.eq(~self.o.ready)
            m.d.comb += [
                *offer_access(self.o.payload, access, Agent.DIRECT),
                command.give.eq(Give.ANSWER),
                command.row.eq(poller.place.row),
                command.column.eq(poller.place.column),
                command.number.eq(poller.place.row * self.site.columns + poller.place.column),
            ]
        m.d.comb += [
            poller.free.eq(~self.o.valid & ~pause.any()),
            self.asleep.eq(poller.free & poller.asleep),
        ]
        return m


class MpeQueue(Component):
    """Offers the MPE's requests in order, and passes on its stores for other groups."""

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                "request": In(REQUEST),
                "credit": Out(1),
                "o": Out(Offers),
                "remote": Out(_Requests),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, offer = Module(), self.o.payload
        queue = _queue(m, "queue", self.request, self.request.valid, self._arch.store_depth)
        head: Any = Signal(REQUEST)
        filled = Signal(range(LINE_WORDS))
        m.d.sync += self.credit.eq(queue.r_en)
        with m.If(queue.r_rdy):
            m.d.comb += head.eq(queue.r_data)
            with m.If(head.peer.any()):
                m.d.comb += [self.remote.valid.eq(1), self.remote.payload.eq(head)]
                m.d.comb += queue.r_en.eq(self.remote.ready)
            with m.Elif(head.access.kind == Access.LOAD):
                m.d.comb += [
                    self.o.valid.eq(1),
                    offer.command.agent.eq(Agent.FILL),
                    offer.command.word.eq(Cat(filled, head.access.word[len(filled) :])),
                    offer.command.bytes.eq(-1),
                    offer.charge.eq(Mux(filled.any(), Charge.NOTHING, Charge.READ)),
                    queue.r_en.eq(self.o.ready & filled.all()),
                ]
                m.d.sync += filled.eq(filled + self.o.ready)
            with m.Else():
                m.d.comb += offer_access(offer, head.access, Agent.MPE)
                m.d.comb += [self.o.valid.eq(1), queue.r_en.eq(self.o.ready)]
                with m.If(head.access.kind == Access.STORE):
                    m.d.comb += offer.charge.eq(Charge.BYTES)
        m.d.comb += self.asleep.eq(~(self.request.valid | queue.r_rdy | self.credit))
        return m


class Peers(Component):
    """Sends the MPE's stores to the other groups, and offers theirs in turn."""

    def __init__(self) -> None:
        super().__init__(
            {
                "site": In(SITE),
                "links": Out(PeerLink()).array(PEERS),
                "i": In(_Requests),
                "o": Out(Offers),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, offer = Module(), self.o.payload
        m.submodules.turn = turn = RoundRobin(PEERS)
        access, moving = Signal(ACCESS), []
        for at, link in enumerate(self.links):
            sent, received = link.sent, link.received
            owed = Signal(range(PEER_DEPTH + 1), name=f"owed{at}")
            is_chosen = self.i.valid & (self.i.payload.peer == at + 1)
            sends = named(m, f"sends{at}", is_chosen & (owed < PEER_DEPTH))
            with m.If(sends):
                m.d.comb += self.i.ready.eq(1)
                m.d.sync += sent.access.eq(self.i.payload.access)
            with m.Elif(sent.valid):
                m.d.sync += sent.access.eq(0)
            queue = _queue(m, f"queue{at}", received.access, received.valid, PEER_DEPTH)
            m.d.sync += [sent.valid.eq(sends), sent.credit.eq(queue.r_en)]
            m.d.sync += owed.eq(owed + sends - received.credit)
            m.d.comb += turn.requests[at].eq(queue.r_rdy)
            with m.If(turn.grant[at]):
                m.d.comb += [access.eq(queue.r_data), queue.r_en.eq(self.o.ready)]
            moving += [sent.valid, sent.credit, received.valid, received.credit]
        with m.If(turn.valid):
            m.d.comb += [
                self.o.valid.eq(1),
                *offer_access(offer, access, Agent.REMOTE),
                offer.command.number.eq(peer_of(self.site.group, turn.index)),
                offer.charge.eq(Charge.BYTES),
            ]
        m.d.comb += [
            turn.advance.eq(self.o.ready),
            self.asleep.eq(~Cat(*moving, self.i.valid, turn.valid).any() & turn.settled),
        ]
        return m
