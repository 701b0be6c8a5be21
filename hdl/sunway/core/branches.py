"""Branches and jumps."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from waferlab.firmware.riscv.rv32 import BRANCH, IMM_I, JUMP
from waferlab.firmware.sunway.arch import Arch
from waferlab.firmware.sunway.faults import Fault
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named
from waferlab.hdl.riscv.decoder import operand_value
from waferlab.hdl.sunway.core.decoder import Unit, decode, funct3, instructions_of, is_one_of, rd
from waferlab.hdl.sunway.core.fetch import is_code
from waferlab.hdl.sunway.core.ports import LONG_PC_BITS, IssuePort, refuse


class Branches(Component):
    """Combinational. The flags are set only in the cycle in which a branch or a jump retires."""

    def __init__(self, arch: Arch) -> None:
        super().__init__(
            {
                "issue": In(IssuePort()),
                "pc": In(LONG_PC_BITS),
                "jump": Out(1),
                "target": Out(LONG_PC_BITS),
                "surprise": Out(1),  # the front end could not predict where it leads
                "loops": Out(1),  # it is a backward branch or `j`, and is taken
            }
        )
        self._arch = arch

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        issue = self.issue
        word, a, b, test = issue.word, issue.rs1, issue.rs2, funct3(issue.word)
        it = decode(
            m, word, instructions_of(Unit.BRANCHES), jal=is_one_of("jal"), jalr=is_one_of("jalr")
        )
        less = Mux(test[1], a < b, a.as_signed() < b.as_signed())
        taken = named(m, "taken", it.jal | it.jalr | Mux(test[2], less, a == b) ^ test[0])

        distance = named(
            m, "distance", Mux(it.jal, operand_value(word, JUMP), operand_value(word, BRANCH))
        )
        backward = named(m, "backward", ~it.jalr & (word[31] | (distance == 0)))
        near = (self.pc + distance)[:LONG_PC_BITS]
        far = Cat(Const(0, 1), (a + operand_value(word, IMM_I))[1:64])
        target = Signal(64)
        m.d.comb += [target.eq(Mux(it.jalr, far, near)), self.target.eq(target)]

        with m.If(taken & (target[1] | ~is_code(self._arch, target))):
            m.d.comb += refuse(issue.refusal, Fault.BAD_FETCH, target)
        with m.Else():
            m.d.comb += issue.ready.eq(1)
        with m.If(issue.valid & issue.ready):
            m.d.comb += [
                self.jump.eq(taken),
                self.surprise.eq(~it.jal & (taken != backward)),
                self.loops.eq(taken & backward & ~(it.jal & rd(word).any())),
            ]
        return m
