"""Instructions as data. One table serves the assembler, the disassembler, the model and the RTL."""

from __future__ import annotations

import enum
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import combinations

OPCODE_MASK = 0x7F


class Kind(enum.Enum):
    """How an operand is written in assembly."""

    NAME = enum.auto()  # one of `Operand.names`: a register, a rounding mode
    UNSIGNED = enum.auto()
    SIGNED = enum.auto()
    TARGET = enum.auto()  # written as an address, encoded as a signed distance from the pc


@dataclass(frozen=True, eq=False)
class Operand:
    """A value scattered over an instruction word.

    Each piece is (lowest bit in the word, width, lowest bit in the value). Where several `names`
    share a value, the first is the one printed. An operand with a `default` may be left out. A
    `keyword` operand is written `name=value`, in any order, and takes its `names` or a number.
    """

    name: str
    kind: Kind
    pieces: tuple[tuple[int, int, int], ...]
    names: Mapping[str, int] = field(default_factory=dict)
    default: int | None = None
    keyword: bool = False

    @property
    def mask(self) -> int:
        return sum((1 << width) - 1 << position for position, width, _ in self.pieces)

    @property
    def width(self) -> int:
        return max(width + shift for _, width, shift in self.pieces)

    @property
    def signed(self) -> bool:
        return self.kind in (Kind.SIGNED, Kind.TARGET)

    @property
    def values(self) -> range:
        """Every value that the bits can hold. A NAME operand is legal only on those it names."""
        step = 1 << min(shift for _, _, shift in self.pieces)
        low = -(1 << self.width - 1) if self.signed else 0
        return range(low, low + (1 << self.width), step)

    def insert(self, value: int) -> int:
        return sum((value >> shift & (1 << width) - 1) << at for at, width, shift in self.pieces)

    def extract(self, word: int) -> int:
        value = sum((word >> at & (1 << width) - 1) << shift for at, width, shift in self.pieces)
        return value - (value >> self.width - 1 << self.width) if self.signed else value

    def allows(self, value: int) -> bool:
        return value in (self.names.values() if self.kind is Kind.NAME else self.values)


@dataclass(frozen=True, eq=False)
class Instruction:
    """One encoding. Every bit outside the operands must equal that bit of `match`.

    `syntax` lists the operands by name, as in "rd, imm(rs1)". Instructions may share a mnemonic
    when their operands tell them apart; `variant` then makes `name` unique.
    """

    mnemonic: str
    syntax: str
    operands: tuple[Operand, ...]
    match: int
    summary: str
    variant: str = ""

    @property
    def name(self) -> str:
        return f"{self.mnemonic}.{self.variant}" if self.variant else self.mnemonic

    @property
    def mask(self) -> int:
        return 0xFFFF_FFFF & ~sum(operand.mask for operand in self.operands)

    def encode(self, **values: int) -> int:
        word = self.match
        for operand in self.operands:
            value = values.get(operand.name, operand.default)
            if value is None or not operand.allows(value):
                raise ValueError(f"{self.name}: {operand.name} cannot be {value}")
            word |= operand.insert(value)
        return word

    def fields(self, word: int) -> dict[str, int]:
        return {operand.name: operand.extract(word) for operand in self.operands}


class InstructionSet:
    """A table of instructions, no two of which match the same word."""

    def __init__(self, instructions: Iterable[Instruction]) -> None:
        self._by_name: dict[str, Instruction] = {}
        self._by_opcode: dict[int, list[tuple[int, Instruction]]] = defaultdict(list)
        for instruction in instructions:
            if instruction.name in self._by_name:
                raise ValueError(f"two instructions are named {instruction.name}")
            if instruction.match & ~instruction.mask:
                raise ValueError(f"{instruction.name} has fixed bits inside an operand")
            self._by_name[instruction.name] = instruction
            self._by_opcode[instruction.match & OPCODE_MASK].append((instruction.mask, instruction))
        for group in self._by_opcode.values():
            for (mask_a, a), (mask_b, b) in combinations(group, 2):
                if not (a.match ^ b.match) & mask_a & mask_b:
                    raise ValueError(f"the encodings of {a.name} and {b.name} overlap")

    def __iter__(self) -> Iterator[Instruction]:
        return iter(self._by_name.values())

    def __getitem__(self, name: str) -> Instruction:
        return self._by_name[name]

    def decode(self, word: int) -> Instruction | None:
        """The instruction that a word encodes, or None if the word is illegal."""
        for mask, instruction in self._by_opcode.get(word & OPCODE_MASK, ()):
            if word & mask == instruction.match:
                legal = all(each.allows(each.extract(word)) for each in instruction.operands)
                return instruction if legal else None
        return None
