"""Decoders that are made from tables of instructions, and what those tables are made from."""

import math
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any, NamedTuple

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from waferlab.firmware.riscv import rv64, rvv
from waferlab.firmware.riscv.isa import Instruction
from waferlab.firmware.riscv.rvv import Family
from waferlab.hdl.lib.block import Block
from waferlab.hdl.lib.component import Component
from waferlab.hdl.lib.logic import any_of, named
from waferlab.hdl.riscv.patterns import Pattern, matches, separate
from waferlab.hdl.sunway.arithmetic.elements import use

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

    @property
    def source_shrinks(self) -> int:
        """By how many sizes the elements of vs2 are smaller than those of the current type."""
        return -round(math.log2(self.source_width))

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


_Column = dict[Pattern, int]


@cache
def _columns(table: Table) -> dict[str, tuple[_Column, _Column]]:
    """The values of each control, for scalar instructions and for vector ones."""
    columns: dict[str, tuple[_Column, _Column]] = {}
    for entry in ENTRIES:
        pattern = Pattern(entry.instruction.mask, entry.instruction.match)
        for name, value in (table(entry) or {}).items():
            if value is not None:
                columns.setdefault(name, ({}, {}))[entry.family is not None][pattern] = int(value)
    return columns


def _ports(table: Table) -> wiring.Signature:
    controls = {
        name: Out(max(1, *scalar.values(), *vector.values()).bit_length())
        for name, (scalar, vector) in _columns(table).items()
    }
    return wiring.Signature({"word": In(32), **controls})


def is_vector(word: Value) -> Value:
    """Among the opcodes that the unit is given, only the vector one has both these bits."""
    return word[2] & word[4]


class _Decoder(Component):
    def __init__(self, table: Table) -> None:
        self._table = table
        super().__init__(_ports(table))

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        ports = {name: getattr(self, name) for name in self.signature.members}
        word = ports["word"]
        vector = named(m, "is_vector", is_vector(word))
        scalar = named(m, "is_scalar", word[0] ^ vector)
        for name, columns in _columns(self._table).items():
            port = ports[name]
            halves = (
                Mux(own, Cat(_bit(word, column, bit) for bit in range(len(port))), 0)
                for own, column in zip((scalar, vector), columns, strict=True)
            )
            m.d.comb += port.eq(any_of(halves))
        return m


def _bit(word: Value, column: _Column, bit: int) -> Value:
    """Tests for the words that set it, or for the others if they are fewer."""
    zeros, ones = (
        [each for each, value in column.items() if value >> bit & 1 == level] for level in (0, 1)
    )
    if len(zeros) < len(ones):
        return ~matches(word, separate(zeros, ones))
    return matches(word, separate(ones, zeros))


def decode(m: Module, word: Value, table: Table, enable: Value) -> dict[str, Signal]:
    """The controls of one of the table's instructions, or zeros unless it is enabled.

    As a block, a decoder hides its many tests from the engine's search for guards.
    """
    name = table.__name__.strip("_")
    block = Block(f"sunway_{name}", _ports(table), partial(_Decoder, table), combinational=True)
    decoder, enable = use(m, name, block, word=word), named(m, f"needs_{name}", enable)
    return {
        each: named(m, each, Mux(enable, getattr(decoder, each), 0)) for each in _columns(table)
    }
