"""The decoder. Its logic is generated from the instruction table."""

import enum
from typing import Any

from amaranth import Cat, Const, Module, Value
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from waferlab.firmware.riscv.config import CoreConfig
from waferlab.firmware.riscv.isa import OPCODE_MASK, Instruction, Operand
from waferlab.firmware.riscv.rv32 import IMM_I, IMM_S, IMM_U, JUMP, RV32, SHAMT
from waferlab.hdl.lib.component import Component
from waferlab.hdl.riscv.alu import Logic
from waferlab.hdl.riscv.patterns import Pattern, is_legal, matches, separate


class Unit(enum.IntEnum):
    """What executes an instruction. The ALU also finds the address for `MEMORY` and `JUMP`.

    `MULTIPLIER` does the shifts too, and nothing else in a core that cannot multiply.
    """

    ALU = 0
    MEMORY = 1
    BRANCH = 2
    JUMP = 3
    MULTIPLIER = 4
    DIVIDER = 5
    FPU = 6
    EXTENSION = 7


# What the decode stage needs to gather the operands.
SOURCES = data.StructLayout(
    {
        "rs1": 1,
        "rs2": 1,
        "rs3": 1,
        "pc": 1,  # in place of rs1
        "immediate": 1,  # in place of rs2
        "format": 2,  # of the immediate
    }
)

# What the execute stage needs, besides the word.
CONTROL = data.StructLayout(
    {
        "unit": 3,
        "sums": 1,
        "compares": 1,
        "logic": 2,
        "shifts": 1,
        "subtract": 1,
        "unsigned": 1,
        "store": 1,
        "writes": 1,
        "checks_stack": 1,  # if rd and rs1 are both sp
        "breakpoint": 1,
    }
)

_FORMATS = (IMM_I, IMM_S, IMM_U, JUMP)
_LOADS = ("lb", "lh", "lw", "lbu", "lhu")
_STORES = ("sb", "sh", "sw")
_BRANCHES = ("beq", "bne", "blt", "bge", "bltu", "bgeu")
_COMPARISONS = ("slt", "slti", "sltu", "sltiu")
_SHIFTS = ("sll", "slli", "srl", "srli", "sra", "srai")
_FLOAT_OPCODES = {
    RV32[f"f{name}.s"].match & OPCODE_MASK for name in ("add", "madd", "msub", "nmadd", "nmsub")
}
_UNITS = {
    **dict.fromkeys(_LOADS + _STORES, Unit.MEMORY),
    **dict.fromkeys(_BRANCHES, Unit.BRANCH),
    **dict.fromkeys(("jal", "jalr"), Unit.JUMP),
    **dict.fromkeys(("mul", "mulh", "mulhsu", "mulhu", *_SHIFTS), Unit.MULTIPLIER),
    **dict.fromkeys(("div", "divu", "rem", "remu"), Unit.DIVIDER),
    **{each.name: Unit.FPU for each in RV32 if each.match & OPCODE_MASK in _FLOAT_OPCODES},
}
_LOGIC = {
    **dict.fromkeys(("xor", "xori", *_BRANCHES), Logic.XOR),
    **dict.fromkeys(("or", "ori"), Logic.OR),
    **dict.fromkeys(("and", "andi"), Logic.AND),
}


def operand_value(word: Value, operand: Operand) -> Value:
    """`Operand.extract`, in hardware."""
    pieces = sorted(operand.pieces, key=lambda piece: piece[2])
    value = Cat(Const(0, pieces[0][2]), *(word[at : at + width] for at, width, _ in pieces))
    return value.as_signed() if operand.signed else value


def _settings(instruction: Instruction, *, extension: bool) -> dict[str, int]:
    """An instruction's fields of SOURCES and CONTROL. Those left out do not matter to it."""
    name = "" if extension else instruction.name
    operands = {operand.name for operand in instruction.operands}
    formats = [IMM_I if each is SHAMT else each for each in instruction.operands if not extension]
    immediate = next((each for each in formats if each in _FORMATS), None)
    settings: dict[str, int] = {
        "rs1": "rs1" in operands,
        "rs2": "rs2" in operands,
        "rs3": "rs3" in operands,
        "pc": name in ("auipc", "jal"),
        "immediate": immediate is not None,
        "unit": Unit.EXTENSION if extension else _UNITS.get(name, Unit.ALU),
        "subtract": name in ("sub", *_COMPARISONS, *_BRANCHES),
        "writes": "rd" in operands,
        "checks_stack": name in ("add", "addi", "sub"),
        "breakpoint": name in ("ecall", "ebreak"),
    }
    if immediate is not None:
        settings["format"] = _FORMATS.index(immediate)
    if settings["writes"]:
        settings["sums"] = name in ("add", "addi", "sub", "lui", "auipc")
        settings["compares"] = name in _COMPARISONS
    if settings["writes"] or name in _BRANCHES:
        settings["logic"] = _LOGIC.get(name, Logic.NONE)
    if settings["unit"] == Unit.MULTIPLIER:
        settings["shifts"] = name in _SHIFTS
    if name in _COMPARISONS + _BRANCHES:
        settings["unsigned"] = name.endswith("u")
    if name in _LOADS + _STORES:
        settings["store"] = name in _STORES
    return settings


class Decoder(Component):
    """Combinational. The other outputs mean nothing unless the word is `legal`."""

    def __init__(self, config: CoreConfig) -> None:
        super().__init__(
            {
                "word": In(32),
                "legal": Out(1),
                "sources": Out(SOURCES),
                "immediate": Out(32),
                "control": Out(CONTROL),
            }
        )
        self._instructions = config.instructions
        added = set(config.extension or ())
        self._table = {
            Pattern(each.mask, each.match): _settings(each, extension=each in added)
            for each in config.instructions
        }

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.d.comb += self.legal.eq(is_legal(m, self.word, self._instructions))
        for output, layout in ((self.sources, SOURCES), (self.control, CONTROL)):
            for name, field in layout:
                m.d.comb += output[name].eq(Cat(self._bit(name, bit) for bit in range(field.width)))

        with m.Switch(self.sources.format):
            for index, operand in enumerate(_FORMATS):
                value = operand_value(self.word, operand)
                with m.Case(index):
                    m.d.comb += self.immediate.eq(
                        value.shift_left(12) if operand is IMM_U else value
                    )
        return m

    def _bit(self, name: str, bit: int) -> Value:
        sides: tuple[list[Pattern], list[Pattern]] = [], []
        for pattern, settings in self._table.items():
            if name in settings:
                sides[settings[name] >> bit & 1].append(pattern)
        ones, zeros = separate(sides[1], sides[0]), separate(sides[0], sides[1])
        return matches(self.word, ones) if len(ones) <= len(zeros) else ~matches(self.word, zeros)
