"""Decoding. Its logic is generated from the instruction tables."""

import enum
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from types import SimpleNamespace
from typing import Any

from amaranth import Const, Module, Mux, Signal, Value

from waferlab.firmware.riscv import rv64, rvv
from waferlab.firmware.riscv.isa import OPCODE_MASK, Instruction
from waferlab.firmware.sunway import cores
from waferlab.firmware.sunway.cores import File
from waferlab.hdl.lib.logic import named
from waferlab.hdl.riscv.patterns import Pattern, matches, merge

# The opcode in two halves, funct3, and the top of funct7.
_LEVELS = 0x63, 0x1C, 0x7000, 0xC000_0000, 0x3000_0000
_MOST_LEAVES = 6

# A field's value for an instruction. None counts as 0.
Field = Callable[[Instruction], int | None]


class Unit(enum.Enum):
    """What executes an instruction."""

    ALU = enum.auto()
    VECTOR_TYPE = enum.auto()
    PRODUCTS = enum.auto()
    ARITHMETIC = enum.auto()
    BRANCHES = enum.auto()
    ACCESSES = enum.auto()
    MESSAGES = enum.auto()
    SYSTEM = enum.auto()


def _unit(instruction: Instruction) -> Unit:
    name, opcode = instruction.name, instruction.match & OPCODE_MASK
    if "(rs1)" in instruction.syntax and name != "jalr":
        return Unit.ACCESSES
    if instruction in rvv.CONFIGURATION:
        return Unit.VECTOR_TYPE
    if name in rvv.OPERATIONS or instruction in rv64.FLOATING:
        return Unit.ARITHMETIC
    if instruction in cores.MESSAGES:
        return Unit.MESSAGES
    if instruction in cores.OWN or name.startswith(("csr", "fence", "ecall", "ebreak")):
        return Unit.SYSTEM
    if name.startswith("jal") or opcode == cores.ISA["beq"].match & OPCODE_MASK:
        return Unit.BRANCHES
    return Unit.PRODUCTS if name.startswith(("mul", "div", "rem")) else Unit.ALU


UNITS = {each: _unit(each) for each in cores.ISA}
_FILES = {"r": File.INTEGER, "f": File.FLOAT, "v": File.VECTOR}


def instructions_of(*units: Unit) -> list[Instruction]:
    return [each for each, unit in UNITS.items() if unit in units]


def file_of(instruction: Instruction, role: str) -> File | None:
    """That of the register with the role "d", "s1", "s2" or "s3", if there is one."""
    names = (each.name for each in instruction.operands)
    return next((_FILES[name[0]] for name in names if name[1:] == role and name[0] in _FILES), None)


def is_one_of(names: str) -> Field:
    chosen = {cores.ISA[name] for name in names.split()}
    return chosen.__contains__


def decode(m: Module, word: Value, instructions: Iterable[Instruction], **fields: Field) -> Any:
    """A signal for each field. They are all 0 for a word that is none of the instructions.

    An operand's bits are not looked at, so a rounding mode is left for the arithmetic to refuse.
    """
    rows = {Pattern(each.mask, each.match): each for each in instructions}
    packed, places, width = dict.fromkeys(rows, 0), {}, 0
    for name, field in fields.items():
        values = {pattern: int(field(each) or 0) for pattern, each in rows.items()}
        packed = {pattern: packed[pattern] | value << width for pattern, value in values.items()}
        places[name] = slice(width, width := width + max(1, max(values.values()).bit_length()))
    controls = Signal(width)
    m.d.comb += controls.eq(_look_up(m, word, packed))
    return SimpleNamespace(**{name: named(m, name, controls[at]) for name, at in places.items()})


def _look_up(m: Module, word: Value, table: Mapping[Pattern, int]) -> Value:
    """A tree of choices, each on the bits of one level. A simulator follows only one path."""
    by_value: dict[int, list[Pattern]] = defaultdict(list)
    for pattern, value in table.items():
        if value:
            by_value[value].append(pattern)
    leaves = {value: merge(patterns) for value, patterns in by_value.items()}
    levels = [bits for bits in _LEVELS if all(each.mask & bits == bits for each in table)]
    if sum(map(len, leaves.values())) <= _MOST_LEAVES or not levels:
        choices: list[tuple[Value, Value]]
        choices = [(matches(word, patterns), Const(value)) for value, patterns in leaves.items()]
    else:
        bits, branches = levels[0], defaultdict[int, dict[Pattern, int]](dict)
        for pattern, value in table.items():
            branches[pattern.match & bits][pattern.without(bits)] = value
        # Each branch gets its own copy of the word, or they would share tests, and none be skipped.
        choices = []
        for match, rows in branches.items():
            test = named(m, f"is_{match:x}", word & bits == match)
            choices.append(
                (test, _look_up(m, named(m, f"word_{match:x}", Mux(test, word, 0)), rows))
            )
    result: Value = Const(0)
    for chosen, choice in choices:
        result = Mux(chosen, choice, result)
    return result


def rd(word: Value) -> Value:
    return word[7:12]


def funct3(word: Value) -> Value:
    return word[12:15]


def rs1(word: Value) -> Value:
    return word[15:20]


def rs2(word: Value) -> Value:
    return word[20:25]


def rs3(word: Value) -> Value:
    return word[27:32]
