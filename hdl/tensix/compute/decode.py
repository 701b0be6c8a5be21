"""The fields of commands, and what a vector instruction reads and writes."""

from typing import Any

from amaranth import Value

from waferlab.firmware.layout import Layout
from waferlab.firmware.tensix import commands
from waferlab.firmware.tensix.commands import OPERANDS, Function, Immediate
from waferlab.hdl.lib.component import struct

OPERAND_NAMES = "abc"
_STORES = Function.STORE, Function.STORE_RAW
# Amaranth's views have a `shape` of their own, so that field is called `part` here.
MATH = Layout(
    **{name.replace("shape", "part"): size for name, size in commands.MATH.fields.items()}
)


def read_as(layout: Layout, command: Value) -> Any:
    return struct(layout)(command[: layout.width])


def _is_any(instruction: Any, *functions: Function) -> Value:
    return Value.cast(instruction.function).matches(*functions)


def stores(instruction: Any) -> Value:
    """Any other instruction writes its register `d`."""
    return _is_any(instruction, *_STORES)


def names_tile(instruction: Any) -> Value:
    return _is_any(instruction, Function.LOAD, *_STORES)


def is_immediate(instruction: Any, operand: str) -> Value:
    matches: Value = instruction.immediate == Immediate[operand.upper()]
    return matches


def reads_register(instruction: Any, operand: str) -> Value:
    functions = (each for each, operands in OPERANDS.items() if operand in operands)
    return ~is_immediate(instruction, operand) & _is_any(instruction, *functions)
