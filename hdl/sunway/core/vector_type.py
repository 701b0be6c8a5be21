"""`vsetvli`, and the registers that it sets."""

from typing import Any

from amaranth import Const, Module, Mux, Signal
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.memory_map import WORD_BYTES
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named
from waferlab.hdl.sunway.core.decoder import rd, rs1
from waferlab.hdl.sunway.core.ports import IssuePort, refuse

VTYPE = data.StructLayout({"lmul": 3, "sew": 3, "agnostic": 2})


class VectorType(Component):
    """`granted` is the instruction's result. The registers have it from the next cycle on."""

    def __init__(self) -> None:
        super().__init__(
            {
                "issue": In(IssuePort()),
                "granted": Out(6),
                "vtype": Out(VTYPE),
                "vl": Out(6),
                "vlmax": Out(6, init=WORD_BYTES),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        issue, word = self.issue, self.issue.word
        immediate = word[31]
        asked: Any = VTYPE(word[20:28])
        reserved = word[28:30].any() | word[30] & ~immediate

        # LMUL is 1 for 0, above 1 for 1 to 3, and 1/8 to 1/2 for 5 to 7.
        halvings = (-asked.lmul)[:2]
        most = named(m, "most", Const(WORD_BYTES) >> asked.sew[:2] + halvings)
        bad_lmul = Mux(asked.lmul[2], ~asked.lmul[:2].any(), asked.lmul[:2].any())
        with m.If(reserved | bad_lmul | asked.sew[2] | ~most.any()):
            m.d.comb += refuse(issue.refusal, Fault.ILLEGAL_INSTRUCTION)
        with m.Else():
            m.d.comb += issue.ready.eq(1)

        wanted = Signal(7)
        with m.If(immediate):
            m.d.comb += wanted.eq(rs1(word))
        with m.Elif(rs1(word).any()):
            m.d.comb += [wanted[:6].eq(issue.rs1), wanted[6].eq(issue.rs1[6:].any())]
        with m.Else():
            m.d.comb += wanted.eq(Mux(rd(word).any(), WORD_BYTES, self.vl))
        m.d.comb += self.granted.eq(Mux(wanted < most, wanted, most))

        with m.If(issue.valid & issue.ready):
            m.d.sync += [self.vtype.eq(asked), self.vl.eq(self.granted), self.vlmax.eq(most)]
        return m
