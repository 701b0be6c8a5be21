"""A worker's interface to one NoC."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.tensix import trace
from waferlab.firmware.tensix.arch import MAX_SIDE, Arch
from waferlab.firmware.tensix.cores import DATA_CORES
from waferlab.firmware.tensix.flits import Class
from waferlab.firmware.tensix.trace import Agent
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.tensix.noc.allocator import Allocator
from waferlab.hdl.tensix.noc.endpoint import OFFER, Inbox, Responder, lower_channel, watch
from waferlab.hdl.tensix.noc.initiators import Initiators
from waferlab.hdl.tensix.noc.inspector import SITE
from waferlab.hdl.tensix.noc.receiver import HALF, Receiver, word_count
from waferlab.hdl.tensix.ports import CHANNELS, L1Port, Link, TransferPort


class Interface(Component):
    """It can send a flit and take one in every cycle. A flit leaves two cycles after L1 is read."""

    def __init__(self, arch: Arch) -> None:
        self.arch = arch
        super().__init__(
            {
                "x": In(4),
                "y": In(4),
                "noc": In(1),
                "worker_columns": In(MAX_SIDE),
                "worker_rows": In(MAX_SIDE),
                "inject": Out(Link()),
                "eject": In(Link()),
                "transfers": In(TransferPort()).array(len(DATA_CORES)),
                "source": Out(L1Port(2)),
                "sink": Out(L1Port(2, writes=True, locks=True)),
                "asleep": Out(1),
                "trace": Out(struct(trace.INTERFACE)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.inbox = inbox = Inbox(self.arch, [*Class])
        m.submodules.responder = responder = Responder()
        m.submodules.receiver = receiver = Receiver()
        wiring.connect(m, wiring.flipped(self.eject), inbox.link)
        wiring.connect(m, inbox.reads, responder.i)
        wiring.connect(m, inbox.writes, receiver.writes)
        wiring.connect(m, inbox.responses, receiver.responses)
        wiring.connect(m, receiver.sink, wiring.flipped(self.sink))
        m.d.comb += [Cat(each.x, each.y).eq(Cat(self.x, self.y)) for each in (responder, receiver)]

        cores = [Initiators(self.arch, core) for core in DATA_CORES]
        for core, own in zip(DATA_CORES, cores, strict=True):
            m.submodules[core.name.lower()] = own
            wiring.connect(m, wiring.flipped(self.transfers[core]), own.port)
            m.d.comb += [own.site[name].eq(getattr(self, name)) for name in SITE.members]
            m.d.comb += own.answered.eq(receiver.answered[core])
        resting = self._send(
            m,
            [
                *((Class.WRITES, each.writes) for each in cores),
                (Class.RESPONSES, responder.o),
                (Class.RESPONSES, receiver.acks),
                *((Class.READS, each.reads) for each in cores),
            ],
        )
        parts = inbox, receiver, *cores
        m.d.comb += self.asleep.eq(Cat(resting, *(each.asleep for each in parts)).all())

        m.d.comb += watch(self.trace, sent=self.inject, received=self.eject)
        m.d.comb += [
            self.trace.sink.agent.eq(receiver.agent),
            self.trace.sink.write.eq(self.sink.write),
            self.trace.sink.data.eq(self.sink.write_data),
        ]
        for traced, port in ((self.trace.source, self.source), (self.trace.sink, self.sink)):
            m.d.comb += [
                traced.valid.eq(port.valid & port.ready),
                traced.word.eq(port.word),
                traced.count.eq(port.count),
            ]
        return m

    def _send(self, m: Module, senders: Sequence[tuple[Class, Any]]) -> Value:
        """Those that read L1 come first, in the order of `Agent`. Returns whether it is asleep."""
        source, link, offers = self.source, self.inject, [offer for _, offer in senders]
        # Eagerness makes up for the cycle in which L1 is read.
        allocator = Allocator(self.arch, [lower_channel(each) for each, _ in senders], eager=True)
        m.submodules.allocator = allocator
        chosen: Any = Signal(OFFER)
        grant = allocator.grant
        with m.If(allocator.valid):
            m.d.comb += [
                chosen.eq(
                    any_of(Mux(grant[at], each.payload, 0) for at, each in enumerate(offers))
                ),
                source.valid.eq(chosen.from_memory),
                source.word.eq(chosen.address[4:]),
                source.count.eq(word_count(chosen.address, chosen.header.size)),
            ]
        m.d.comb += [
            allocator.requests.eq(Cat(each.valid for each in offers)),
            allocator.credit.eq(link.credit),
            allocator.advance.eq(source.ready | ~source.valid),
            Cat(each.ready for each in offers).eq(Mux(allocator.advance, grant, 0)),
            self.trace.source.agent.eq(
                Mux(grant[Agent.RESPONDER], Agent.RESPONDER, grant[Agent.READER])
            ),
        ]

        staged: Any = Signal(OFFER)
        fetching, channel = Signal(), Signal(range(CHANNELS))
        m.d.sync += [fetching.eq(allocator.valid & allocator.advance), link.valid.eq(fetching)]
        with m.If(allocator.valid & allocator.advance):
            m.d.sync += [staged.eq(chosen), channel.eq(allocator.channel)]
        with m.If(fetching):
            low, high = source.read_data[:HALF], source.read_data[HALF:]
            words = Cat(low, Mux(staged.header.address[4], low, high))
            payload = Mux(staged.from_memory, words, staged.immediate.replicate(4))
            m.d.sync += [link.flit.eq(Cat(payload, staged.header)), link.channel.eq(channel)]
        return named(m, "inject_asleep", allocator.asleep & ~fetching & ~link.valid)
