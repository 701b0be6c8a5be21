"""A CPE's logic. docs/sunway/cores.md describes it."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.sunway import trace as traces
from waferlab.firmware.sunway.arch import MAX_SIDE, Arch
from waferlab.firmware.sunway.cores import Role
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import named
from waferlab.hdl.sunway.control import Member
from waferlab.hdl.sunway.core.core import Core
from waferlab.hdl.sunway.memory.buses import MemoryBus
from waferlab.hdl.sunway.memory.local import Local
from waferlab.hdl.sunway.messages import MESSAGE_BUS, Messages
from waferlab.hdl.sunway.status import CPE_COMMAND, QUEUES, Word
from waferlab.hdl.sunway.tile import BusPort, core_members, serve_host, sram_port

# Of a row or a column. `waiting` has a bit for each CPE that is in a barrier of that kind.
LINE_BUS = data.StructLayout({"messages": MESSAGE_BUS, "waiting": MAX_SIDE})


def cpe_signature(arch: Arch, *, trace: bool) -> wiring.Signature:
    own = {
        "row": Out(BusPort(LINE_BUS)),
        "column": Out(BusPort(LINE_BUS)),
        "memory": In(MemoryBus()),
        "ldm": sram_port(arch.ldm_bytes),
    }
    common = core_members(CPE_COMMAND, arch.code_bytes, traces.CPE if trace else None)
    return wiring.Signature(common | own)


class Cpe(Component):
    """Its memories are outside it."""

    def __init__(self, arch: Arch, *, trace: bool = True) -> None:
        super().__init__(cpe_signature(arch, trace=trace))
        self._traced = trace
        self._core, self._local, self._member = Core(arch, Role.CPE), Local(arch), Member()
        self._lines = Messages(arch), Messages(arch)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        core, local, (row, column) = self._core, self._local, self._lines
        m.submodules.core, m.submodules.local, m.submodules.member = core, local, self._member
        m.submodules.row_messages, m.submodules.column_messages = row, column
        m.d.comb += [part.site.eq(self.site) for part in (core, local, self._member)]
        m.d.comb += core.cycle.eq(self.cycle)
        self._join_memory(m)
        self._join_buses(m)
        self._route_requests(m)

        queues: Any = Signal(struct(QUEUES))
        m.d.comb += queues.transfers.eq(local.transfers)
        for name, line in (("row", row), ("column", column)):
            m.d.comb += [queues[f"unsent_{name}"].eq(line.unsent)]
            m.d.comb += [queues[f"unread_{name}"].eq(line.unread)]
        hops = named(m, "new_hops", row.sending + column.sending)
        words = {Word.QUEUES: queues}
        rests = serve_host(m, self.host, core, words, sram_accesses=local.sram_accesses, hops=hops)
        sleepers = core, local, self._member, row, column
        m.d.comb += self.asleep.eq(Cat(rests, *(part.asleep for part in sleepers)).all())
        if self._traced:
            m.d.comb += [
                self.trace.core.eq(core.trace),
                self.trace.from_row.eq(row.arrival),
                self.trace.from_column.eq(column.arrival),
                self.trace.dma.eq(local.dma),
                self.trace.reply.eq(local.reply),
                self.trace.dma_done.eq(local.dma_done),
            ]
        return m

    def _join_memory(self, m: Module) -> None:
        core, local = self._core, self._local
        wiring.connect(m, core.fetch, local.fetch)
        wiring.connect(m, core.data, local.data)
        wiring.connect(m, local.code, wiring.flipped(self.code))
        wiring.connect(m, local.ldm, wiring.flipped(self.ldm))
        wiring.connect(m, local.bus, wiring.flipped(self.memory))
        by_host = self.host.command.wrote | self.control.seen.disturbs
        m.d.comb += [
            core.disturbed.eq(local.disturbed | by_host),
            core.drained.eq(local.drained),
            core.late_fault.eq(local.late_fault),
        ]

    def _join_buses(self, m: Module) -> None:
        core, member = self._core, self._member
        buses = (self.row, self.site.column), (self.column, self.site.row)
        for number, (line, (bus, place)) in enumerate(zip(self._lines, buses, strict=True)):
            wiring.connect(m, core.messages[number], line.port)
            m.d.comb += [
                line.place.eq(place),
                line.seen.eq(bus.seen.messages),
                bus.shown.messages.eq(line.shown),
                member.lines_seen[number].eq(bus.seen.waiting),
                bus.shown.waiting.eq(member.lines_shown[number]),
            ]
        m.d.comb += [
            member.seen.eq(self.control.seen),
            self.control.shown.eq(member.shown),
            member.running.eq(core.running),
            member.halting.eq(self._local.late_fault.valid),
            core.start.eq(member.start),
        ]

    def _route_requests(self, m: Module) -> None:
        request, barriers, dma = self._core.request, self._member.request, self._local.request
        is_barrier = self._member.handles
        for port in (barriers, dma):
            m.d.comb += [port.index.eq(request.index), port.pc.eq(request.pc)]
            m.d.comb += [port.rs1.eq(request.rs1), port.rs2.eq(request.rs2)]
        m.d.comb += [barriers.valid.eq(request.valid), dma.valid.eq(request.valid & ~is_barrier)]
        with m.If(is_barrier):
            m.d.comb += request.ready.eq(barriers.ready)
        with m.Else():
            m.d.comb += [request.ready.eq(dma.ready), request.refusal.eq(dma.refusal)]
