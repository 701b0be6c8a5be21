"""A CPE's side of the memory system."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.hdl import Assert
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.sunway import trace
from waferlab.firmware.sunway.arch import MAX_SIDE, Arch
from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.memory_map import LDM_BASE, WORD_BYTES
from waferlab.firmware.sunway.trace import Access
from waferlab.hdl.lib.arbiter import one_hot_index
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import any_of, named, one_hot
from waferlab.hdl.lib.sram import SramPort
from waferlab.hdl.sunway.memory.buses import ACCESS, LANES, Ask, Give, MemoryBus, bytes_of
from waferlab.hdl.sunway.memory.regions import in_code, in_ldm, in_main
from waferlab.hdl.sunway.memory.transfers import Transfers
from waferlab.hdl.sunway.ports import FAULT, SITE, DataPort, FetchPort, RequestPort


class Local(Component):
    """The LDM and the code answer in the next cycle, and main memory when the controller does.

    The engine goes before the core at the LDM, and a load before a fetch at the code.
    """

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        traced = struct(trace.CPE)
        super().__init__(
            {
                "site": In(SITE),
                "fetch": In(FetchPort()),
                "data": In(DataPort()),
                "request": In(RequestPort()),
                "ldm": Out(SramPort(rows=arch.ldm_bytes // WORD_BYTES, word_bytes=WORD_BYTES)),
                "code": Out(SramPort(rows=arch.code_bytes // WORD_BYTES, word_bytes=WORD_BYTES)),
                "bus": In(MemoryBus()),
                "disturbed": Out(1),
                "drained": Out(1),
                "late_fault": Out(FAULT),
                "transfers": Out(range(arch.dma_depth + 1)),
                "sram_accesses": Out(1),  # in this cycle
                "asleep": Out(1),
                "dma": Out(traced["dma"].shape),
                "reply": Out(traced["reply"].shape),
                "dma_done": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, down = Module(), self.bus.down
        m.submodules.table = table = Transfers(self._arch)
        wiring.connect(m, wiring.flipped(self.request), table.request)
        here = named(m, "here", one_hot(self.site.column, MAX_SIDE))
        given = named(m, "given", Mux((down.given & here).any(), down.give.kind, Give.NOTHING))
        asked = named(m, "asked", Mux((down.asked & here).any(), down.ask.kind, Ask.NOTHING))
        owed = Signal.like(asked)  # the answer that goes to the bus at the end of this cycle
        replying = Signal()
        is_taken = named(
            m,
            "is_taken",
            (given == Give.WORD) | (given == Give.REPLY) | (asked == Ask.WORD) | replying,
        )
        direct, is_direct, is_resting = self._serve_core(m, table, is_taken, given)
        self._serve_engine(m, given, asked, replying)
        is_quiet = self._answer(m, table, here, asked, owed, direct, is_direct)

        is_abandoned = named(m, "is_abandoned", given >= Give.BAD_LDM)
        with m.If(is_abandoned):
            fault = self.late_fault
            m.d.comb += [fault.valid.eq(1), fault.pc.eq(table.pc)]
            with m.If(given == Give.BAD_LDM):
                end = LDM_BASE + self._arch.ldm_bytes
                m.d.comb += [fault.cause.eq(Fault.BAD_DMA_LDM), fault.detail.eq(end)]
            with m.Else():
                m.d.comb += [fault.cause.eq(Fault.BAD_DMA_MEMORY), fault.detail.eq(down.give.data)]
        m.d.comb += [
            table.site.eq(self.site),
            table.reads.eq((owed == Ask.TRANSFER) | is_abandoned),
            table.done.eq(self.dma_done),
            self.transfers.eq(table.count),
            self.drained.eq(table.count == 0),
            self.disturbed.eq((given == Give.WORD) | replying | down.disturbed),
            self.sram_accesses.eq(self.ldm.enable),
            self.asleep.eq(is_resting & is_quiet & ~replying & ~given.any() & ~self.request.ready),
        ]
        return m

    def _serve_core(
        self, m: Module, table: Transfers, is_taken: Value, given: Value
    ) -> tuple[Any, Value, Value]:
        """Returns the direct access, whether one begins, and whether nothing changes here."""
        arch, port, ldm, code = self._arch, self.data, self.ldm, self.code
        direct: Any = Signal(ACCESS)
        waiting, from_ldm, from_code = Signal(), Signal(), Signal()
        is_ldm, is_literal, is_direct = Signal(), Signal(), Signal()
        is_load = named(m, "is_load", port.kind == Access.LOAD)
        word = port.address[5:]
        m.d.comb += [
            table.probe.word.eq(word[: len(ldm.row)]),
            table.probe.bytes.eq(port.bytes),
            table.probe.stores.eq(~is_load),
        ]
        with m.If(port.valid & ~waiting):
            with m.If(in_ldm(arch, port.address) & (port.kind != Access.ATOMIC)):
                m.d.comb += [
                    table.probe.valid.eq(~is_taken & ~given.any()),
                    is_ldm.eq(table.probe.valid & ~table.clashes),
                ]
            with m.Elif(in_code(arch, port.address) & is_load):
                m.d.comb += is_literal.eq(1)
            with m.Elif(in_main(arch, port.address)):
                m.d.comb += is_direct.eq(1)
            with m.Else():
                refusal = port.refusal
                m.d.comb += [refusal.cause.eq(Fault.BAD_ADDRESS), refusal.detail.eq(port.address)]
        with m.If(table.clashes):
            m.d.comb += [
                port.refusal.cause.eq(Fault.DMA_IN_FLIGHT),
                port.refusal.detail.eq(port.address),
                port.refusal.other_pc.eq(table.pc),
            ]

        with m.If(is_ldm):
            m.d.comb += [ldm.enable.eq(1), ldm.row.eq(word)]
            with m.If(~is_load):
                m.d.comb += [ldm.write.eq(port.bytes), ldm.write_data.eq(port.data)]
        m.d.sync += [from_ldm.eq(is_ldm & is_load), from_code.eq(is_literal)]
        with m.If(is_direct):
            m.d.sync += [waiting.eq(1), direct.word.eq(word)]
            m.d.sync += [
                direct[n].eq(getattr(port, n)) for n in ("data", "bytes", "atomic", "kind")
            ]
        with m.If(from_ldm):
            m.d.comb += [port.answered.eq(1), port.answer.eq(ldm.read_data)]
        with m.If(from_code):
            m.d.comb += [port.answered.eq(1), port.answer.eq(code.read_data)]
        with m.If(given == Give.ANSWER):
            m.d.sync += waiting.eq(0)
            m.d.comb += [
                port.answered.eq(direct.kind != Access.STORE),
                port.answer.eq(self.bus.down.give.data),
            ]
        m.d.comb += [
            port.ready.eq(is_ldm | is_literal | is_direct),
            port.settled.eq(~waiting | (direct.kind != Access.STORE)),
            code.enable.eq(is_literal | self.fetch.valid),
            code.row.eq(Mux(is_literal, word, self.fetch.address[5:])),
            self.fetch.ready.eq(~is_literal),
            self.fetch.word.eq(code.read_data),
        ]
        return direct, is_direct, ~(port.ready | self.fetch.valid | from_ldm | from_code)

    def _serve_engine(self, m: Module, given: Value, asked: Value, replying: Signal) -> None:
        ldm, give, ask, dma = self.ldm, self.bus.down.give, self.bus.down.ask, self.dma
        for is_due, move in ((given == Give.WORD, give), (asked == Ask.WORD, ask)):
            with m.If(is_due):
                m.d.comb += [
                    ldm.enable.eq(1),
                    ldm.row.eq(move.word),
                    dma.valid.eq(1),
                    dma.asker.eq(move.asker),
                    dma.word.eq(move.word),
                    dma.bytes.eq(bytes_of(move.lanes)),
                ]
        with m.If(given == Give.WORD):
            m.d.comb += [ldm.write.eq(dma.bytes), ldm.write_data.eq(give.data)]
            m.d.comb += [dma.writes.eq(1), dma.data.eq(give.data)]

        word, lanes, asker = Signal.like(ldm.row), Signal(LANES), Signal.like(self.site.id)
        m.d.sync += replying.eq(given == Give.REPLY)
        with m.If(given == Give.REPLY):
            m.d.comb += [ldm.enable.eq(1), ldm.row.eq(give.word)]
            m.d.sync += [word.eq(give.word), lanes.eq(give.lanes), asker.eq(give.asker)]
        with m.If(replying):
            old = any_of(
                Mux(lanes[at], ldm.read_data.word_select(at, 32), 0) for at in range(LANES)
            )
            m.d.comb += [
                self.reply.valid.eq(1),
                self.reply.asker.eq(asker),
                self.reply.address.eq(LDM_BASE | Cat(one_hot_index(lanes), word) << 2),
                self.reply.value.eq(old + 1),
                ldm.enable.eq(1),
                ldm.row.eq(word),
                ldm.write.eq(bytes_of(lanes)),
                ldm.write_data.eq(self.reply.value.replicate(LANES)),
                self.dma_done.eq(asker == self.site.id),
            ]
        users = Cat(given == Give.WORD, given == Give.REPLY, asked == Ask.WORD, replying)
        m.d.sync += Assert(users & users - 1 == 0, "the engine uses an LDM twice in a cycle")

    def _answer(
        self,
        m: Module,
        table: Transfers,
        here: Value,
        asked: Value,
        owed: Signal,
        direct: Any,
        is_direct: Value,
    ) -> Value:
        """Drives the bus. Returns whether nothing changes there."""
        up, showing, announced = self.bus.up, Signal(), Signal()
        is_active = named(m, "is_active", asked.any() | owed.any() | showing)
        with m.If(is_active):
            m.d.sync += [owed.eq(asked), showing.eq(owed.any()), up.answer.eq(0)]
            with m.If(owed == Ask.WORD):
                m.d.sync += up.answer.data.eq(self.ldm.read_data)
            with m.If(owed == Ask.TRANSFER):
                m.d.sync += up.answer.data.eq(table.oldest)
            with m.If(owed == Ask.ACCESS):
                m.d.sync += up.answer.eq(direct)
            with m.If(asked == Ask.TRANSFER):
                m.d.sync += [up.gets.eq(0), up.puts.eq(0)]
            with m.If(asked == Ask.ACCESS):
                m.d.sync += up.directs.eq(0)
        with m.If(is_direct):
            m.d.sync += up.directs.eq(here)
        announces = named(m, "announces", table.count.any() & ~announced)
        with m.If(announces):
            m.d.sync += [
                announced.eq(1),
                up.gets.eq(Mux(table.oldest_puts, 0, here)),
                up.puts.eq(Mux(table.oldest_puts, here, 0)),
            ]
        with m.If(self.dma_done):
            m.d.sync += announced.eq(0)
        return ~is_active & ~announces
