"""Reads the arithmetic unit's operands."""

from typing import Any

from amaranth import Module, Mux, Value

from waferlab.firmware.sunway.cores import File
from waferlab.firmware.sunway.faults import Fault
from waferlab.hdl.lib.component import Interface
from waferlab.hdl.sunway.core.decoder import Unit, rd, rs1, rs2, rs3
from waferlab.hdl.sunway.core.issue import Issue
from waferlab.hdl.sunway.core.ports import IssuePort
from waferlab.hdl.sunway.core.registers import Registers
from waferlab.hdl.sunway.ports import ArithmeticPort


def feed_arithmetic(
    m: Module, port: Interface[ArithmeticPort], issue: Issue, registers: Registers
) -> Any:
    """Returns an `IssuePort` for the unit, such as the other units have."""
    own: Any = IssuePort().create(path=("arithmetic",))
    word = own.word

    def operand(name: str, register: Value) -> Value:
        """Zero unless the instruction has an operand of that name."""
        wanted = issue.chosen(Unit.ARITHMETIC, [slot.decoded[name] for slot in issue.slots])
        file = File.FLOAT if name.startswith("f") else File.VECTOR
        return registers.read(file, register, when=wanted)

    fs1 = operand("fs1", rs1(word))
    m.d.comb += [
        port.valid.eq(own.valid),
        port.instruction.eq(word),
        port.scalar.eq(issue.chosen(Unit.ARITHMETIC, issue.rs1) | fs1),
        port.a.eq(fs1 | operand("vs1", rs1(word))),
        port.b.eq(operand("fs2", rs2(word)) | operand("vs2", rs2(word))),
        port.c.eq(operand("fs3", rs3(word)) | operand("vd", rd(word))),
        own.ready.eq(port.ready & ~port.illegal),
        own.refusal.cause.eq(Mux(port.illegal, Fault.ILLEGAL_INSTRUCTION, 0)),
    ]
    return own
