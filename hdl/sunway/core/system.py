"""The instructions that issue alone: control registers, calls, fences, requests and `stop`."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from waferlab.firmware.sunway.cores import CPE_REQUESTS, MPE_REQUESTS, Csr, Role
from waferlab.firmware.sunway.faults import CAUSE_BITS, Fault
from waferlab.firmware.sunway.memory_map import PC_BITS, WORD_BYTES
from waferlab.firmware.sunway.trace import Wait
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named
from waferlab.hdl.sunway.core.decoder import Unit, decode, funct3, instructions_of, is_one_of, rs1
from waferlab.hdl.sunway.core.ports import IssuePort, refuse
from waferlab.hdl.sunway.ports import RESUME, SITE, RequestPort

_INDICES = {
    each: index for requests in (CPE_REQUESTS, MPE_REQUESTS) for index, each in enumerate(requests)
}


class System(Component):
    """Holds the control registers but the vector type. `result` is for rd, or a0 after a call."""

    def __init__(self, role: Role) -> None:
        super().__init__(
            {
                "issue": In(IssuePort()),
                "pc": In(PC_BITS),
                "result": Out(64),
                "wait": Out(3),
                "changing": Out(1),  # a loop that has the instruction cannot park
                "request": Out(RequestPort()),
                "calls": Out(1),  # the instruction is an `ecall`, and may be served
                "resume": In(RESUME),
                "stops": Out(1),
                "settled": In(1),
                "quiet": In(1),  # no result is owed, and no message is still to be sent
                "drained": In(1),
                "start": In(1),
                "site": In(SITE),
                "cycle": In(64),
                "running_cpes": In(64),
                "vl": In(6),
                "vtype": In(8),
                "flags": In(5),  # raised in this cycle
                "flags_owed": In(1),
                "frm": Out(3),
                "stack_limit": Out(64),
            }
        )
        self._role = role

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        issue, request = self.issue, self.request
        it = decode(
            m,
            issue.word,
            instructions_of(Unit.SYSTEM),
            csr=lambda each: each.name.startswith("csr"),
            requests=_INDICES.__contains__,
            index=_INDICES.get,
            **{name: is_one_of(name) for name in ("ecall", "ebreak", "fence", "stop", "fault")},
        )
        fflags = Signal(5)
        m.d.sync += fflags.eq(fflags | self.flags)
        m.d.comb += [
            request.index.eq(it.index),
            request.pc.eq(self.pc),
            request.rs1.eq(issue.rs1),
            request.rs2.eq(issue.rs2),
        ]
        with m.If(it.csr):
            self._access_register(m, fflags)
        with m.If(it.requests):
            m.d.comb += self.wait.eq(Mux(self.settled, Wait.REQUEST, Wait.MEMORY))
            with m.If(self.settled):
                m.d.comb += [
                    request.valid.eq(issue.valid),
                    issue.ready.eq(request.ready),
                    issue.refusal.eq(request.refusal),
                ]
        with m.If(it.fence):
            m.d.comb += [issue.ready.eq(self.settled), self.wait.eq(Wait.MEMORY)]
        with m.If(it.ecall):
            m.d.comb += [
                self.calls.eq(issue.valid & self.settled & self.quiet),
                self.wait.eq(Mux(self.settled, Wait.NOTHING, Wait.MEMORY)),
                issue.ready.eq(self.resume.valid),
                self.result.eq(self.resume.a0),
            ]
        with m.If(it.stop):
            m.d.comb += [
                issue.ready.eq(self.settled & self.quiet & self.drained),
                self.stops.eq(issue.valid & issue.ready),
                self.wait.eq(Wait.STOP),
            ]
        with m.If(it.ebreak):
            m.d.comb += refuse(issue.refusal, Fault.BREAKPOINT)
        with m.If(it.fault):
            cause = issue.rs1[:CAUSE_BITS]
            with m.If(cause.matches(*Fault)):
                m.d.comb += refuse(issue.refusal, cause, issue.rs2)
            with m.Else():
                m.d.comb += refuse(issue.refusal, Fault.ILLEGAL_INSTRUCTION)
        with m.If(self.start):
            m.d.sync += [fflags.eq(0), self.frm.eq(0), self.stack_limit.eq(0)]
        return m

    def _access_register(self, m: Module, fflags: Signal) -> None:
        issue, word, site = self.issue, self.issue.word, self.site
        number, operation = word[20:], funct3(word)
        writable = {
            Csr.FFLAGS: fflags,
            Csr.FRM: self.frm,
            Csr.FCSR: Cat(fflags, self.frm),
            Csr.STACK_LIMIT: self.stack_limit,
        }
        readable = {
            Csr.CYCLE: self.cycle,
            Csr.VL: self.vl,
            Csr.VTYPE: self.vtype,
            Csr.VLENB: WORD_BYTES,
            **{Csr[name.upper()]: site[name] for name, _ in SITE if name != "groups"},
            Csr.RUNNING: self.running_cpes if self._role is Role.MPE else 0,
        }
        with m.Switch(number):
            for register, value in (writable | readable).items():
                with m.Case(register):
                    m.d.comb += self.result.eq(value)

        replaces = operation[:2] == 1
        writes = named(m, "writes", replaces | rs1(word).any())
        with m.If(number.matches(*writable) | number.matches(*readable) & ~writes):
            has_flags = number.matches(Csr.FFLAGS, Csr.FCSR)
            m.d.comb += issue.ready.eq(~(has_flags & self.flags_owed))
        with m.Else():
            m.d.comb += refuse(issue.refusal, Fault.ILLEGAL_INSTRUCTION)
        m.d.comb += self.changing.eq(number != Csr.RUNNING)

        given = named(m, "given", Mux(operation[2], rs1(word), issue.rs1))
        changed = Mux(operation[0], self.result & ~given, self.result | given)
        new = named(m, "new", Mux(replaces, given, changed))
        with m.If(issue.valid & issue.ready & writes), m.Switch(number):
            for register, value in writable.items():
                with m.Case(register):
                    m.d.sync += value.eq(new)
