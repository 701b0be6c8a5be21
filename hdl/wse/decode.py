"""Reading waferlab's own instructions, from the instruction table."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Const, Module, Mux, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import Out

from waferlab.firmware.riscv.isa import Operand
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.instructions import MNEMONIC_NEEDS, extension, keywords
from waferlab.firmware.wse.registers import Fault
from waferlab.hdl.lib.component import Interface
from waferlab.hdl.lib.logic import any_of

# What a block reports when it refuses an instruction or an element.
REFUSAL = data.StructLayout({"valid": 1, "cause": 4, "detail": 16})

# The bits that tell legal instructions apart, unless both are tensor instructions: two of the
# opcode, funct3, and two of funct7.
SELECTOR = 0b11 << 5 | 0b111 << 12 | 0b11 << 26


class Issue(wiring.Signature):
    """A legal instruction that the core executes in this cycle, with its register operands."""

    def __init__(self) -> None:
        super().__init__(
            {"valid": Out(1), "instruction": Out(32), "rs1": Out(32), "rs2": Out(32), "pc": Out(16)}
        )


def gather(word: Value, pieces: tuple[tuple[int, int, int], ...]) -> Value:
    """An operand's value, from its `Operand.pieces`."""
    return Cat(word[at : at + width] for at, width, _ in sorted(pieces, key=lambda p: p[2]))


def keyword_layout(arch: Arch, operands: Sequence[Operand]) -> data.StructLayout:
    """A field for each keyword operand. One that the tile lacks is zero bits wide."""
    fitted = keywords(arch, operands)
    return data.StructLayout({each.name: each.width * (each in fitted) for each in operands})


def keyword_defaults(operands: Sequence[Operand]) -> dict[str, Any]:
    return {each.name: each.default for each in operands}


class Decoder:
    """Tests and operands for the instruction on an `Issue` port, by their names in the table."""

    def __init__(self, arch: Arch, issue: Interface[Issue]) -> None:
        self._arch, self._table, self._issue = arch, extension(arch), issue

    def executes(self, name: str) -> Value:
        """Never true of an instruction that the tile lacks."""
        if self._arch.lacks(*MNEMONIC_NEEDS.get(name, ())):
            return Const(0, 1)
        entry = self._table[name]
        mask = entry.mask & SELECTOR
        executes: Value = self._issue.valid & (self._issue.instruction & mask == entry.match & mask)
        return executes

    def operand(self, name: str, operand: str) -> Value:
        (pieces,) = (each.pieces for each in self._table[name].operands if each.name == operand)
        return gather(self._issue.instruction, pieces)

    def keywords(self, operands: Sequence[Operand]) -> Any:
        """The operands, in their `keyword_layout`."""
        fitted = keywords(self._arch, operands)
        fields = Cat(gather(self._issue.instruction, each.pieces) for each in fitted)
        return keyword_layout(self._arch, operands)(fields)


def refuse_first(
    m: Module, refusal: Any, checks: list[tuple[Any, Fault, Any]], *, when: Any = 1
) -> None:
    """Drive `refusal` from the first (condition, cause, detail) that holds, or else with zeros."""
    earlier: Value = Const(0, 1)
    causes, details = [], []
    for condition, cause, detail in checks:
        holds = Value.cast(condition).any()
        is_first = when & holds & ~earlier
        causes.append(Mux(is_first, cause, 0))
        details.append(Mux(is_first, detail, 0))
        earlier |= holds
    m.d.comb += [
        refusal.valid.eq(when & earlier),
        refusal.cause.eq(any_of(causes)),
        refusal.detail.eq(any_of(details)),
    ]
