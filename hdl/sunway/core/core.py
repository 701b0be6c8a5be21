"""The core, put together from its parts."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.sunway import trace
from waferlab.firmware.sunway.arch import Arch
from waferlab.firmware.sunway.cores import File, Role
from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.memory_map import PC_BITS
from waferlab.firmware.sunway.trace import Wait
from waferlab.hdl.lib.component import Component, struct
from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.sunway.arithmetic.unit import Arithmetic
from waferlab.hdl.sunway.core.accesses import Accesses
from waferlab.hdl.sunway.core.alu import Alu
from waferlab.hdl.sunway.core.branches import Branches
from waferlab.hdl.sunway.core.decoder import Unit, rd, rs2
from waferlab.hdl.sunway.core.fetch import FrontEnd
from waferlab.hdl.sunway.core.issue import Issue
from waferlab.hdl.sunway.core.loads import Loads
from waferlab.hdl.sunway.core.messages import Messages
from waferlab.hdl.sunway.core.operands import feed_arithmetic
from waferlab.hdl.sunway.core.parking import Parking
from waferlab.hdl.sunway.core.ports import refuse
from waferlab.hdl.sunway.core.products import Products
from waferlab.hdl.sunway.core.registers import Registers, Scoreboard
from waferlab.hdl.sunway.core.system import System
from waferlab.hdl.sunway.core.vector_type import VectorType
from waferlab.hdl.sunway.ports import (
    FAULT,
    REFUSAL,
    RESUME,
    SITE,
    START,
    DataPort,
    FetchPort,
    MessagePort,
    RequestPort,
)

_A0 = 10


class Core(Component):
    """An instruction reads its registers, is checked, and retires, all in one cycle.

    The ALUs write in that cycle too. Other units write later, and the scoreboard holds back what
    needs their results, so there are no bypasses.

    `running`, `calling`, `halt` and `pc` are registers. `late_fault` is a pulse that halts the core
    at once, and `resume` is a pulse that comes only while it is `calling`.
    """

    def __init__(self, arch: Arch, role: Role) -> None:
        self._arch, self._role = arch, role
        super().__init__(
            {
                "site": In(SITE),
                "cycle": In(64),
                "start": In(START),
                "resume": In(RESUME),
                "disturbed": In(1),
                "running_cpes": In(64),
                "drained": In(1),  # the tile has no DMA in flight
                "late_fault": In(FAULT),
                "select": In(5),
                "selected": Out(64),  # the integer register `select`
                "fetch": Out(FetchPort()),
                "data": Out(DataPort()),
                "request": Out(RequestPort()),
                "messages": Out(MessagePort()).array(2),  # of the row, and of the column
                "running": Out(1),
                "calling": Out(1),
                "halt": Out(FAULT),
                "pc": Out(PC_BITS),
                "wait": Out(3),
                "retired": Out(2),
                "multiply_adds": Out(4),
                "asleep": Out(1),
                "trace": Out(struct(trace.CORE)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        return _Wiring(self, self._arch, self._role).m


class _Wiring:
    """Builds a core's module, as `m`."""

    def __init__(self, core: Core, arch: Arch, role: Role) -> None:
        self.m = m = Module()
        self._core, self._is_cpe = core, role is Role.CPE
        m.submodules.front = self._front = FrontEnd(arch)
        m.submodules.branches = self._branches = Branches(arch)
        m.submodules.vector_type = self._type = VectorType()
        m.submodules.products = self._products = Products(arch)
        m.submodules.arithmetic = self._arithmetic = Arithmetic(arch)
        m.submodules.accesses = self._accesses = Accesses(arch, role)
        m.submodules.loads = self._loads = Loads(arch)
        m.submodules.system = self._system = System(role)
        m.submodules.parking = self._parking = Parking()
        m.submodules.first_alu, m.submodules.second_alu = self._alus = Alu(), Alu()
        self._registers, scoreboard = Registers(m), Scoreboard(m)
        self._mask = self._registers.read(File.VECTOR, 0)[:32]

        # A direct store holds a CPE, as a direct load does.
        self._held = named(m, "held", self._loads.unanswered | ~core.data.settled & self._is_cpe)
        self._alive = named(m, "alive", core.running & ~core.halt.valid & ~core.start.valid)
        self._active = named(
            m, "active", self._alive & ~self._parking.parked & ~self._held & ~core.late_fault.valid
        )
        self._issue = issue = Issue(
            m,
            role,
            [offer.word for offer in self._front.offers],
            active=self._active,
            registers=self._registers,
            owed=scoreboard.owed,
        )
        self._ports = {
            Unit.VECTOR_TYPE: self._type.issue,
            Unit.PRODUCTS: self._products.issue,
            Unit.ARITHMETIC: self._connect_arithmetic(),
            Unit.BRANCHES: self._branches.issue,
            Unit.ACCESSES: self._accesses.issue,
            Unit.SYSTEM: self._system.issue,
        }
        self._waits = {Unit.ACCESSES: self._accesses.wait, Unit.SYSTEM: self._system.wait}
        sent = self._connect_messages() if self._is_cpe else 1
        issue.connect(self._ports, [~alu.overflows for alu in self._alus])

        self._connect_front_end()
        self._connect_memory()
        self._connect_system(sent)
        self._write_integers()
        stirred = self._connect_parking()
        self._find_fault()
        self._follow_state()

        port = self._arithmetic.port
        claims = [
            (retires & slot.decoded.late, slot.writes)
            for retires, slot in zip(issue.retires, issue.slots, strict=True)
        ]
        releases = self._loads.release, self._products.result, port.piped, port.other
        scoreboard.update(claims, releases)

        changes = issue.retires[0] | core.trace.access.valid | core.trace.fault.valid | stirred
        changes |= self._system.calls & ~core.calling
        resting = self._front.asleep & self._loads.asleep & self._products.idle & sent
        m.d.comb += core.asleep.eq(~changes & resting & self._arithmetic.asleep)

    def _connect_front_end(self) -> None:
        core, front, branches, retires = (
            self._core,
            self._front,
            self._branches,
            self._issue.retires,
        )
        self.m.d.comb += [
            branches.pc.eq(self._issue.chosen(Unit.BRANCHES, [each.pc for each in front.offers])),
            core.retired.eq(Cat(retires[0] & ~retires[1], retires[1])),
            core.pc.eq(front.offers[0].pc),
            front.used.eq(Mux(self._system.stops, 0, core.retired)),
            front.jump.eq(core.start.valid | branches.jump),
            front.target.eq(Mux(core.start.valid, core.start.pc, branches.target)),
            front.surprise.eq(core.start.valid | branches.surprise),
            front.restart.eq(core.start.valid),
        ]
        wiring.connect(self.m, front.fetch, wiring.flipped(core.fetch))
        for name, offer, valid in zip(("first", "second"), front.offers, retires, strict=True):
            traced = core.trace[name]
            self.m.d.comb += [
                traced.valid.eq(valid),
                traced.pc.eq(offer.pc),
                traced.instruction.eq(offer.word),
            ]

    def _connect_arithmetic(self) -> Any:
        core, port = self._core, self._arithmetic.port
        self.m.d.comb += [
            port.sew.eq(self._type.vtype.sew),
            port.vl.eq(self._type.vl),
            port.vlmax.eq(self._type.vlmax),
            port.frm.eq(self._system.frm),
            port.mask.eq(self._mask),
            core.multiply_adds.eq(self._arithmetic.multiply_adds),
        ]
        self._registers.write_back(port.piped, core.trace.pipe_write)
        self._registers.write_back(port.other, core.trace.other_write)
        return feed_arithmetic(self.m, port, self._issue, self._registers)

    def _serve(self, port: Any) -> None:
        value = self._registers.read(File.VECTOR, port.register, when=port.wanted)
        self.m.d.comb += port.value.eq(value)

    def _connect_messages(self) -> Value:
        """Returns whether every message that has been put is in its queue."""
        m, core = self.m, self._core
        m.submodules.messages = messages = Messages()
        self._ports[Unit.MESSAGES], self._waits[Unit.MESSAGES] = messages.issue, messages.wait
        for own, outer in zip(messages.queues, core.messages, strict=True):
            wiring.connect(m, own, wiring.flipped(outer))
        m.d.comb += [
            messages.site.eq(core.site),
            messages.forward.eq(self._accesses.forward),
            messages.loaded.eq(self._loads.write.value),
            self._accesses.room.eq(Cat(queue.room for queue in core.messages)),
        ]
        self._serve(messages.source)
        self._registers.write_back(messages.write, core.trace.get_write, [File.VECTOR])
        return Value.cast(messages.idle)

    def _connect_memory(self) -> None:
        m, core, accesses, loads = self.m, self._core, self._accesses, self._loads
        wiring.connect(m, accesses.data, wiring.flipped(core.data))
        stored = rs2(accesses.issue.word)
        access = core.trace.access
        m.d.comb += [
            accesses.leads.eq(self._issue.goes(Unit.ACCESSES)[0]),
            accesses.vl.eq(self._type.vl),
            accesses.mask.eq(self._mask),
            accesses.float.eq(self._registers.read(File.FLOAT, stored, when=accesses.wants_float)),
            accesses.pending.eq(loads.pending),
            accesses.reserved.eq(loads.reserved),
            loads.load.eq(accesses.load),
            loads.answered.eq(core.data.answered),
            loads.answer.eq(core.data.answer),
            access.valid.eq(core.data.valid & core.data.ready),
            *(access[n].eq(getattr(core.data, n)) for n in ("kind", "address", "bytes", "data")),
        ]
        self._serve(accesses.source)
        self._serve(loads.old)
        self._registers.write_back(loads.write, core.trace.load_write)

    def _connect_system(self, sent: Any) -> None:
        core, system, port = self._core, self._system, self._arithmetic.port
        wiring.connect(self.m, system.request, wiring.flipped(core.request))
        raised = (Mux(each.valid, each.flags, 0) for each in (port.piped, port.other))
        self.m.d.comb += [
            system.pc.eq(core.pc),
            system.resume.eq(core.resume),
            system.settled.eq(core.data.settled),
            system.quiet.eq(port.idle & self._loads.idle & self._products.idle & sent),
            system.drained.eq(core.drained),
            system.start.eq(core.start.valid),
            system.site.eq(core.site),
            system.cycle.eq(core.cycle),
            system.running_cpes.eq(core.running_cpes),
            system.vl.eq(self._type.vl),
            system.vtype.eq(self._type.vtype),
            system.flags.eq(any_of(raised)),
            system.flags_owed.eq(~port.idle),
        ]

    def _write_integers(self) -> None:
        """Each slot has a write port for what is known at issue. A start uses them too."""
        m, core, issue, start = self.m, self._core, self._issue, self._core.start
        for index, traced in enumerate((core.trace.first_write, core.trace.second_write)):
            alu, slot = self._alus[index], issue.slots[index]
            own = issue.goes(Unit.ALU)[index] | issue.goes(Unit.BRANCHES)[index]
            m.d.comb += [
                alu.word.eq(Mux(own, slot.word, 0)),
                alu.pc.eq(self._front.offers[index].pc),
                alu.rs1.eq(issue.rs1[index]),
                alu.rs2.eq(issue.rs2[index]),
                alu.stack_limit.eq(self._system.stack_limit),
            ]
            value = alu.result | Mux(issue.goes(Unit.VECTOR_TYPE)[index], self._type.granted, 0)
            register, writes = rd(slot.word), slot.decoded.rd & ~slot.decoded.late
            if index == 0:
                value |= self._system.result
                register, writes = Mux(core.calling, _A0, register), writes | core.calling
            m.d.comb += [
                traced.valid.eq(issue.retires[index] & writes & register.any()),
                traced.register.eq(register),
                traced.value.eq(value),
            ]
            self._registers.write(
                File.INTEGER,
                Mux(start.valid, _A0 + index, traced.register),
                Mux(start.valid, (start.a0, start.a1)[index], traced.value),
                when=start.valid | traced.valid,
            )

        product, traced = self._products.result, core.trace.product_write
        m.d.comb += [
            traced.valid.eq(product.valid & product.register.any()),
            traced.register.eq(product.register),
            traced.value.eq(product.value),
            core.selected.eq(self._registers.read(File.INTEGER, core.select)),
        ]
        self._registers.write(File.INTEGER, product.register, product.value, when=traced.valid)

    def _connect_parking(self) -> Value:
        """Returns whether anything outside the core changes its state."""
        m, core, parking = self.m, self._core, self._parking
        news = core.start.valid
        if not self._is_cpe:
            were_running = Signal(64)
            m.d.sync += were_running.eq(core.running_cpes)
            news |= were_running != core.running_cpes
        retiring = list(zip(self._issue.retires, self._issue.slots, strict=True))
        acts = any_of(retires & ~slot.decoded.only_waits for retires, slot in retiring)
        m.d.comb += [
            parking.retires.eq(self._issue.retires[0]),
            parking.reads.eq(any_of(Mux(r, slot.reads[File.INTEGER], 0) for r, slot in retiring)),
            parking.writes.eq(any_of(Mux(r, slot.writes[File.INTEGER], 0) for r, slot in retiring)),
            parking.acts.eq(acts | self._system.changing),
            parking.loops.eq(self._branches.loops),
            parking.pc.eq(self._branches.pc),
            parking.disturbed.eq(core.disturbed | news),
        ]
        return Value.cast(parking.stirred | news)

    def _find_fault(self) -> None:
        """Only the first of a pair can fault."""
        m, core, issue, offer = self.m, self._core, self._issue, self._front.offers[0]
        refusal: Any = Signal(REFUSAL)
        fault, first, alu = core.trace.fault, issue.slots[0], self._alus[0]
        with m.If(self._front.outside):
            m.d.comb += refuse(refusal, Fault.BAD_FETCH, offer.pc)
        with m.Elif(offer.valid & ~first.usable):
            cause = Mux(first.legal, Fault.WRONG_CORE, Fault.ILLEGAL_INSTRUCTION)
            m.d.comb += refuse(refusal, cause)
        with m.Elif(alu.overflows):
            m.d.comb += refuse(refusal, Fault.STACK_OVERFLOW, alu.result)
        with m.Else():
            m.d.comb += refusal.eq(issue.refusal)

        with m.If(self._alive & core.late_fault.valid):
            m.d.comb += fault.eq(core.late_fault)
        with m.Elif(self._active & ~issue.retires[0] & refusal.cause.any()):
            m.d.comb += [fault.valid.eq(1), fault.pc.eq(core.pc)]
            m.d.comb += [fault[name].eq(refusal[name]) for name, _ in REFUSAL]

    def _follow_state(self) -> None:
        m, core, issue, fault = self.m, self._core, self._issue, self._core.trace.fault
        with m.If(self._system.calls):
            m.d.sync += core.calling.eq(~core.resume.valid)
        with m.If(fault.valid):
            m.d.sync += [core.halt.eq(fault), core.calling.eq(0)]
        with m.If(self._system.stops):
            m.d.sync += core.running.eq(0)
        with m.If(core.start.valid):
            m.d.sync += [core.running.eq(1), core.calling.eq(0)]

        with m.If(self._alive & ~issue.retires[0]):
            with m.If(core.calling):
                m.d.comb += core.wait.eq(Wait.HOST)
            with m.Elif(self._held):
                m.d.comb += core.wait.eq(Wait.MEMORY)
            with m.Elif(self._parking.parked):
                m.d.comb += core.wait.eq(Wait.PARKED)
            with m.Else():
                waits = (Mux(issue.goes(unit)[0], wait, 0) for unit, wait in self._waits.items())
                m.d.comb += core.wait.eq(any_of(waits))
        m.d.comb += [
            core.trace.running.eq(core.running),
            core.trace.wait.eq(core.wait),
            core.trace.next_pc.eq(core.pc),
            core.trace.start.eq(core.start),
        ]
