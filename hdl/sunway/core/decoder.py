"""Decoding. Its logic is generated from the instruction tables."""

import enum
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from types import SimpleNamespace
from typing import Any

from amaranth import Cat, Const, Module, Value

from waferlab.firmware.riscv import rv64, rvv
from waferlab.firmware.riscv.isa import OPCODE_MASK, Instruction
from waferlab.firmware.sunway import cores
from waferlab.firmware.sunway.cores import File
from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.riscv.patterns import Pattern, Patterns, matches, separate

# A field's value for an instruction, or None where it does not matter.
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
    """A signal for each field. The word must be one of the instructions, or 0 to give zeros."""
    groups: dict[int, list[Instruction]] = defaultdict(list)
    for each in instructions:
        groups[each.match & OPCODE_MASK].append(each)
    opcode = word[: OPCODE_MASK.bit_length()]
    has = {code: named(m, f"opcode_{code:02x}", opcode == code) for code in groups}

    def bit(values: dict[Instruction, int], position: int) -> Value:
        terms = []
        for code, group in groups.items():
            sides: tuple[list[Pattern], list[Pattern]] = [], []
            for each in filter(values.__contains__, group):
                pattern = Pattern(each.mask, each.match).without(OPCODE_MASK)
                sides[values[each] >> position & 1].append(pattern)
            if sides[1]:
                terms.append(has[code] & _tell(word, tuple(sides[1]), tuple(sides[0])))
        return any_of(terms)

    signals = {}
    for name, field in fields.items():
        found = ((each, field(each)) for group in groups.values() for each in group)
        values = {each: int(value) for each, value in found if value is not None}
        width = max(1, max(values.values()).bit_length())
        signals[name] = named(m, name, Cat(bit(values, position) for position in range(width)))
    return SimpleNamespace(**signals)


_separate = cache(separate)


def _tell(word: Value, chosen: Patterns, others: Patterns) -> Value:
    if not others:
        return Const(1)
    ones, zeros = _separate(chosen, others), _separate(others, chosen)
    return matches(word, ones) if len(ones) <= len(zeros) else ~matches(word, zeros)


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
