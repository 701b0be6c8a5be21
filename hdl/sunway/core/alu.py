"""The integer operations of RV64I, and the link of a jump."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from waferlab.firmware.riscv.rv32 import IMM_I, IMM_U
from waferlab.firmware.sunway.cores import ISA
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import named
from waferlab.hdl.riscv.decoder import operand_value
from waferlab.hdl.sunway.core.decoder import (
    Unit,
    decode,
    file_of,
    funct3,
    instructions_of,
    is_one_of,
    rd,
)
from waferlab.hdl.sunway.core.ports import LONG_PC_BITS

_SP = 2


def extended(value: Value, signed: Any, width: int = 64) -> Value:
    """With its sign, or with zeros."""
    return Value.cast(Cat(value, (value[-1] & signed).replicate(width - len(value))))


class Alu(Component):
    """Combinational. `result` is 0 for an instruction that is not its own."""

    def __init__(self) -> None:
        super().__init__(
            {
                "word": In(32),
                "pc": In(LONG_PC_BITS),
                "rs1": In(64),
                "rs2": In(64),
                "stack_limit": In(64),
                "result": Out(64),
                "overflows": Out(1),  # the result would put sp below the limit
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        word, a, kind = self.word, self.rs1, funct3(self.word)
        it = decode(
            m,
            word,
            [*instructions_of(Unit.ALU), ISA["jal"], ISA["jalr"]],
            immediate=lambda each: file_of(each, "s2") is None,
            narrow=lambda each: each.name.endswith("w"),
            adds=is_one_of("add addi addw addiw"),
            subtracts=is_one_of("sub subw"),
            compares=lambda each: each.name.startswith("slt"),
            logic=lambda each: each.name.startswith(("and", "or", "xor")),
            shifts=lambda each: each.name.startswith(("sll", "srl", "sra")),
            upper=is_one_of("lui auipc"),
            relative=is_one_of("auipc"),
            links=is_one_of("jal jalr"),
        )
        b = Signal(64)
        m.d.comb += b.eq(Mux(it.immediate, operand_value(word, IMM_I), self.rs2))

        less = Mux(kind[0], a < b, a.as_signed() < b.as_signed())
        upper = Cat(Const(0, 12), operand_value(word, IMM_U)).as_signed()
        value = Signal(64)
        for chosen, result in (
            (it.adds, a + b),
            (it.subtracts, a - b),
            (it.compares, less),
            (it.logic, Mux(kind[1], Mux(kind[0], a & b, a | b), a ^ b)),
            (it.shifts, self._shifted(m, b, it.narrow)),
            (it.upper, upper + Mux(it.relative, self.pc, 0)),
            (it.links, self.pc + 4),
        ):
            with m.If(chosen):
                m.d.comb += value.eq(result)
        m.d.comb += self.result.eq(Mux(it.narrow, extended(value[:32], 1), value))

        with m.If((rd(word) == _SP) & ~it.links & self.stack_limit.any()):
            m.d.comb += self.overflows.eq(self.result.as_signed() < self.stack_limit.as_signed())
        return m

    def _shifted(self, m: Module, b: Value, narrow: Value) -> Value:
        rightwards, arithmetic = self.word[14], self.word[30]
        distance = named(m, "distance", Cat(b[:5], b[5] & ~narrow))
        a = named(m, "shifting", Mux(narrow, extended(self.rs1[:32], arithmetic), self.rs1))
        fill = named(m, "fill", (a[63] & arithmetic).replicate(64))
        return Mux(rightwards, (a ^ fill) >> distance ^ fill, (self.rs1 << distance)[:64])
