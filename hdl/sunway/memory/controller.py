"""A core group's memory controller, with its DMA engine."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.sunway import trace
from waferlab.firmware.sunway.arch import MAX_SIDE, Arch
from waferlab.firmware.sunway.memory_map import WORD_BYTES
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import any_of, one_hot, ones_in
from waferlab.hdl.lib.sram import SramPort
from waferlab.hdl.sunway.memory.buses import (
    ACCESS,
    ASK,
    PEERS,
    Ask,
    CacheLink,
    Give,
    MemoryBus,
    PeerLink,
)
from waferlab.hdl.sunway.memory.channel import Channel
from waferlab.hdl.sunway.memory.datapath import Datapath
from waferlab.hdl.sunway.memory.poller import PLACE
from waferlab.hdl.sunway.memory.scheduler import Scheduler
from waferlab.hdl.sunway.memory.sources import Directs, MpeQueue, Peers
from waferlab.hdl.sunway.ports import SITE


class Controller(Component):
    """Five sources offer commands, a scheduler times them, and a datapath carries them out."""

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                "site": In(SITE),
                "rows": Out(MemoryBus()).array(arch.rows),
                "mpe": In(CacheLink()),
                "peers": Out(PeerLink()).array(PEERS),
                "dram": Out(SramPort(rows=arch.memory_bytes // WORD_BYTES, word_bytes=WORD_BYTES)),
                "hops": Out(48),  # since reset
                "dram_bytes": Out(48),  # likewise
                "asleep": Out(1),
                "trace": Out(struct(trace.CONTROLLER)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, arch = Module(), self._arch
        polling: dict[str, Any] = {
            "directs": Directs(arch),
            "gets": Channel(arch, puts=False),
            "puts": Channel(arch, puts=True),
        }
        mpe, peers = MpeQueue(arch), Peers()
        sources = polling | {"mpe": mpe, "peers": peers}
        m.submodules.scheduler = scheduler = Scheduler(arch)
        m.submodules.datapath = datapath = Datapath(arch)
        for name, source in sources.items():
            m.submodules[name] = source
            wiring.connect(m, source.o, getattr(scheduler, name))
        wiring.connect(m, scheduler.o, datapath.i)
        wiring.connect(m, datapath.dram, wiring.flipped(self.dram))
        wiring.connect(m, mpe.remote, peers.i)
        for inner, outer in zip(peers.links, self.peers, strict=True):
            wiring.connect(m, inner, wiring.flipped(outer))

        answer: Any = Signal(ACCESS)
        for name, source in polling.items():
            m.d.comb += source.poll.requests.eq(Cat(row.up[name] for row in self.rows))
            m.d.comb += source.poll.answer.eq(answer)
        ask = self._ask(m, datapath.ripe, polling)
        for at, (row, given) in enumerate(zip(self.rows, datapath.given, strict=True)):
            m.d.comb += [
                row.down.give.eq(Mux(given.any(), datapath.give, 0)),
                row.down.given.eq(given),
                row.down.disturbed.eq(datapath.disturbed[at]),
            ]
        self._count(m, ask, datapath)
        parts = *sources.values(), scheduler, datapath
        m.d.comb += [
            *(source.site.eq(self.site) for source in (*polling.values(), peers)),
            answer.eq(any_of(row.up.answer for row in self.rows)),
            datapath.answer.eq(answer.data),
            mpe.request.eq(self.mpe.request),
            self.mpe.response.eq(datapath.response),
            self.mpe.response.credit.eq(mpe.credit),
            self.trace.eq(datapath.trace),
            self.asleep.eq(Cat(part.asleep for part in parts).all()),
        ]
        return m

    def _ask(self, m: Module, ripe: Any, polling: dict[str, Any]) -> Any:
        """A put's word cannot wait, so the polls fit in between. Returns what is on a bus."""
        ask: Any = Signal(ASK)
        place: Any = Signal(PLACE)
        with m.If(ripe.asks):
            m.d.sync += [
                ask.kind.eq(Ask.WORD),
                ask.word.eq(ripe.ldm_word),
                ask.lanes.eq(ripe.lanes),
                ask.asker.eq(ripe.number),
                place.eq(Cat(ripe.column, ripe.row)),
            ]
        for name, source in polling.items():
            with m.Elif(source.poll.ask.valid):
                m.d.comb += source.poll.ask.ready.eq(1)
                m.d.sync += [
                    ask.eq(0),
                    ask.kind.eq(Ask.ACCESS if name == "directs" else Ask.TRANSFER),
                    place.eq(source.poll.ask.payload),
                ]
        with m.Else():
            m.d.sync += ask.eq(0)
        with m.If(ask.kind.any()):
            for at, row in enumerate(self.rows):
                with m.If(place.row == at):
                    m.d.comb += [
                        row.down.ask.eq(ask),
                        row.down.asked.eq(one_hot(place.column, MAX_SIDE)),
                    ]
        return ask

    def _count(self, m: Module, ask: Any, datapath: Datapath) -> None:
        gives: Value = datapath.give.kind.matches(Give.WORD, Give.ANSWER)
        with m.If(gives | (ask.kind == Ask.WORD)):
            rows = Cat(gives & given.any() for given in datapath.given)
            m.d.sync += self.hops.eq(self.hops + ones_in(rows) + (ask.kind == Ask.WORD))
        with m.If(self.dram.enable):
            m.d.sync += self.dram_bytes.eq(self.dram_bytes + ones_in(datapath.trace.dram.bytes))
