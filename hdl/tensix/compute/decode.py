"""The fields of commands, and what a vector instruction reads and writes."""

from typing import Any

from amaranth import Value

from waferlab.firmware.layout import Layout
from waferlab.firmware.tensix import commands
from waferlab.firmware.tensix.commands import OPERANDS, Function, Immediate
from waferlab.hdl.lib.component import struct

OPERAND_NAMES = "abc"
# Amaranth's views have a `shape` of their own, so that field is called `part` here.
MATH = Layout(
    **{name.replace("shape", "part"): size for name, size in commands.MATH.fields.items()}
)


def read_as(layout: Layout, command: Value) -> Any:
    return struct(layout)(command[: layout.width])


def stores(instruction: Any) -> Value:
    """Any other instruction writes its register `d`."""
    matches: Value = instruction.function.matches(Function.STORE, Function.STORE_RAW)
    return matches


def names_tile(instruction: Any) -> Value:
    return stores(instruction) | (instruction.function == Function.LOAD)


def is_immediate(instruction: Any, operand: str) -> Value:
    matches: Value = instruction.immediate == Immediate[operand.upper()]
    return matches


def reads_register(instruction: Any, operand: str) -> Value:
    functions = (each for each, operands in OPERANDS.items() if operand in operands)
    return ~is_immediate(instruction, operand) & instruction.function.matches(*functions)
