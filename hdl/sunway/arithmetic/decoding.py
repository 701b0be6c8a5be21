"""Decoders that are made from tables of instructions, and what those tables are made from."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import NamedTuple

from amaranth import Cat, Module, Signal, Value

from waferlab.firmware.riscv import rv64, rvv
from waferlab.firmware.riscv.isa import Instruction
from waferlab.firmware.riscv.rvv import Family
from waferlab.hdl.lib.logic import named
from waferlab.hdl.riscv.patterns import Pattern, Patterns, matches, separate

_SIZES = {"s": 32, "w": 32, "wu": 32, "d": 64, "l": 64, "lu": 64}


class Entry(NamedTuple):
    """A scalar or a vector instruction. Widths are as in `rvv.Operation`."""

    instruction: Instruction
    stem: str  # "fadd" or "vfadd"
    family: Family | None  # of a vector instruction
    floating: bool
    result_width: float
    source_width: float
    double: bool = False  # a scalar instruction's narrowest operand has 64 bits

    @property
    def kinds(self) -> list[str]:
        """The parts of its name after the first."""
        return self.instruction.name.split(".")[1:]

    def has(self, *operands: str) -> bool:
        return any(each.name in operands for each in self.instruction.operands)


def _scalar(instruction: Instruction) -> Entry:
    stem, *kinds = instruction.name.split(".")
    sizes = [_SIZES[kind] for kind in kinds if kind in _SIZES]
    least = min(sizes)
    return Entry(instruction, stem, None, True, sizes[0] / least, sizes[-1] / least, least == 64)


def _vector(each: rvv.Operation) -> Entry:
    stem = each.name.partition(".")[0]
    widths = each.result_width, each.source_width
    return Entry(each.instruction, stem, each.family, each.floating, *widths)


ENTRIES = (
    *(_scalar(each) for each in rv64.FLOATING if "(" not in each.syntax),
    *map(_vector, rvv.OPERATIONS.values()),
)

# An instruction's controls. It does not care about those that are left out, or None.
Controls = Mapping[str, int | None]
Table = Callable[[Entry], Controls | None]


@cache
def _patterns(table: Table) -> dict[str, list[Patterns]]:
    """For each bit of each control, the words that set it."""
    columns: dict[str, dict[Pattern, int]] = {}
    for entry in ENTRIES:
        pattern = Pattern(entry.instruction.mask, entry.instruction.match)
        for name, value in (table(entry) or {}).items():
            if value is not None:
                columns.setdefault(name, {})[pattern] = int(value)

    def bits(column: dict[Pattern, int]) -> Iterable[Patterns]:
        for bit in range(max(column.values()).bit_length()):
            ones = [each for each, value in column.items() if value >> bit & 1]
            yield separate(ones, [each for each, value in column.items() if not value >> bit & 1])

    return {name: list(bits(column)) for name, column in columns.items()}


def decode(m: Module, word: Value, table: Table) -> dict[str, Signal]:
    """The controls of a word, which must be one of the instructions that the table has."""
    return {
        name: named(m, name, Cat(matches(word, each) for each in bits))
        for name, bits in _patterns(table).items()
    }
