"""The MPE's side of the memory system."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from waferlab.firmware.sunway.arch import Arch
from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.memory_map import MEMORY_BITS, REMOTE_BASE, WORD_BYTES
from waferlab.firmware.sunway.trace import Access
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named
from waferlab.hdl.lib.sram import SramPort
from waferlab.hdl.sunway.memory.buses import LINE_WORDS, CacheLink
from waferlab.hdl.sunway.memory.regions import in_code, in_main
from waferlab.hdl.sunway.memory.tags import Tags
from waferlab.hdl.sunway.ports import SITE, STALE, DataPort, FetchPort


class Cache(Component):
    """A hit is answered in the next cycle. A miss or an atomic holds up all later accesses.

    Requests reach the DRAM in order, so a line always arrives with the MPE's earlier stores in it.
    """

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        super().__init__(
            {
                "site": In(SITE),
                "fetch": In(FetchPort()),
                "data": In(DataPort()),
                "stale": In(STALE),
                "code": Out(SramPort(rows=arch.code_bytes // WORD_BYTES, word_bytes=WORD_BYTES)),
                "lines": Out(SramPort(rows=arch.cache_bytes // WORD_BYTES, word_bytes=WORD_BYTES)),
                "link": Out(CacheLink()),
                "disturbed": Out(1),
                "asleep": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, arch, port, lines = Module(), self._arch, self.data, self.lines
        response = self.link.response
        m.submodules.tags = tags = Tags(arch)
        word = port.address[5:MEMORY_BITS]
        is_load = named(m, "is_load", port.kind == Access.LOAD)
        is_store = named(m, "is_store", port.kind == Access.STORE)
        is_allowed, peer = self._decode(m, is_load, is_store)

        waiting, hit = Signal(), Signal()
        wanted = Signal(range(LINE_WORDS))
        queued = Signal(range(arch.store_depth + 1))
        unsettled = Signal(range(arch.store_depth + arch.dram_latency + 16))
        hits = named(m, "hits", tags.hits & ~peer.any())
        is_local = named(m, "is_local", is_load & hits)
        m.d.comb += port.ready.eq(
            is_allowed & ~waiting & ~tags.sweeping & (is_local | (queued < arch.store_depth))
        )
        sends = named(m, "sends", port.ready & ~is_local)
        self._send(m, sends, peer)
        with m.If(sends & ~is_store):
            m.d.sync += [waiting.eq(1), wanted.eq(word)]
        with m.If(sends | response.credit | response.stored):
            m.d.sync += [
                queued.eq(queued + sends - response.credit),
                unsettled.eq(unsettled + (sends & is_store & ~peer.any()) - response.stored),
            ]

        m.d.sync += hit.eq(port.ready & is_local)
        with m.If(port.ready & hits & (is_load | is_store)):
            m.d.comb += [lines.enable.eq(1), lines.row.eq(Cat(word[:2], tags.place))]
            with m.If(is_store):
                m.d.comb += [lines.write.eq(port.bytes), lines.write_data.eq(port.data)]
        with m.If(response.fills):
            m.d.comb += [
                lines.enable.eq(1),
                lines.row.eq(Cat(response.word[:2], tags.victim)),
                lines.write.eq(-1),
                lines.write_data.eq(response.data),
            ]
        with m.If(tags.installs | response.answers):
            m.d.sync += waiting.eq(0)

        is_responding = Cat(
            response.fills, response.drops, response.answers, response.stored, response.credit
        ).any()
        m.d.comb += [
            tags.looks.eq(port.valid),
            tags.line.eq(word[2:]),
            tags.misses.eq(sends & is_load),
            tags.installs.eq(response.fills & response.word[:2].all()),
            tags.drops.eq(response.drops),
            tags.changed.eq(response.word[2:]),
            tags.stale.eq(self.stale),
            tags.waits.eq(waiting),
            port.answered.eq(
                hit | response.answers | response.fills & (response.word[:2] == wanted)
            ),
            port.answer.eq(Mux(waiting, response.data, lines.read_data)),
            port.settled.eq(~unsettled.any()),
            self.code.enable.eq(self.fetch.valid),
            self.code.row.eq(self.fetch.address[5:]),
            self.fetch.ready.eq(1),
            self.fetch.word.eq(self.code.read_data),
            self.disturbed.eq(tags.dropped),
            self.asleep.eq(
                tags.asleep
                & ~(port.ready | hit | self.fetch.valid | self.link.request.valid | is_responding)
            ),
        ]
        return m

    def _decode(self, m: Module, is_load: Value, is_store: Value) -> tuple[Signal, Signal]:
        """Returns whether an access is offered and allowed, and its `peer` as in REQUEST."""
        arch, port, site = self._arch, self.data, self.site
        is_allowed, peer = Signal(), Signal(2)
        group = port.address[MEMORY_BITS:][:2]
        is_remote = (
            is_store
            & port.address[REMOTE_BASE.bit_length() - 1]
            & (group != site.group)
            & (group < site.groups)
            & in_main(arch, port.address[:MEMORY_BITS])
        )
        with m.If(port.valid):
            with m.If(in_main(arch, port.address) | is_load & in_code(arch, port.address)):
                m.d.comb += is_allowed.eq(1)
            with m.Elif(is_remote):
                m.d.comb += [is_allowed.eq(1), peer.eq(group ^ site.group)]
            with m.Else():
                m.d.comb += port.refusal.cause.eq(Fault.BAD_ADDRESS)
                m.d.comb += port.refusal.detail.eq(port.address)
        return is_allowed, peer

    def _send(self, m: Module, sends: Value, peer: Value) -> None:
        request, port = self.link.request, self.data
        with m.If(sends):
            m.d.sync += [
                request.valid.eq(1),
                request.peer.eq(peer),
                request.access.word.eq(port.address[5:]),
                request.access.data.eq(port.data),
                request.access.bytes.eq(port.bytes),
                request.access.kind.eq(port.kind),
                request.access.atomic.eq(port.atomic),
            ]
        with m.Elif(request.valid):
            m.d.sync += request.eq(0)
