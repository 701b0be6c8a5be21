"""The manual's page of instructions and commands, written from the tables."""

import enum
from collections.abc import Iterator

from waferlab.firmware.reference import field_bits, instruction_table, table
from waferlab.firmware.tensix import commands, cores, flits
from waferlab.firmware.tensix.commands import ISSUED, LAYOUTS, OPERANDS, Function, Op
from waferlab.firmware.tensix.cores import Core
from waferlab.firmware.tensix.faults import Fault

_INTRODUCTION = """\
# Tensix instructions and commands

This page gives the encodings of a Tensix worker, for anyone who changes the headers or the RTL, or
reads a disassembly. [The worker](worker.md), [the compute engine](compute.md) and
[the NoCs](noc.md) say how they behave. The encodings are our own, and not Wormhole's.

This page is generated from the tables in `firmware/tensix/`. After changing one of those, run
`python -m waferlab.tools.reference --arch wormhole > docs/tensix/instructions.md`.
"""

_INSTRUCTIONS = """\
Each core runs RISC-V's RV32IM, and these. An instruction's *fixed bits* are its 32-bit word, in
hexadecimal, with every operand zero. `rd`, `rs1` and `rs2` lie where RISC-V has them.
"""
_OPERANDS = "Some of their operands have several fields.\n"
_COMMANDS = """\
A command has 64 bits, of which `issue` takes the low half from `rs1`. POP and PUSH are queued only
by `cb.pop` and `cb.push`. Commands that have the same layout do not all use each of its fields.
"""
_VALUES = "These are the values of the fields that name something.\n"
_FUNCTIONS = "These are the values of a DEFINE's `function`, with the operands that each reads.\n"
_FAULTS = "[Debugging](debugging.md#faults) says what the common ones mean.\n"

_FORMATS = {
    "`rs1` of a `cb.` instruction": cores.HANDLE,
    "`rs2` of `noc.remote`": flits.TARGET,
    "`rs2` of a transfer": flits.SIZE,
}
_NAMED: dict[str, type[enum.IntEnum] | type[enum.IntFlag]] = {
    "`format`": commands.Format,
    "`src`, `keep`": commands.Src,
    "`shape`": commands.Shape,
    "`immediate`": commands.Immediate,
    f"`rs1` of `noc.barrier`, shifted left by {cores.PENDING_BITS} for NoC 1": cores.Pending,
}


def _command_rows() -> Iterator[tuple[object, ...]]:
    queues = {op: core for core, ops in ISSUED.items() for op in ops}
    queues |= {Op.POP: Core.UNPACK, Op.PUSH: Core.PACK}
    for op in Op:
        yield op.name, op.value, queues[op].name.lower(), field_bits(LAYOUTS[op])


def page() -> str:
    formats = ((name, field_bits(layout)) for name, layout in _FORMATS.items())
    values = (
        (field, ", ".join(f"{each.name} {each.value}" for each in names))
        for field, names in _NAMED.items()
    )
    functions = ((each.name, each.value, ", ".join(OPERANDS[each])) for each in Function)
    sections = [
        _INTRODUCTION,
        instruction_table("Instructions", cores.INSTRUCTIONS, _INSTRUCTIONS),
        table("Operands", "operand, fields and their bits", formats, _OPERANDS),
        table(
            "Commands", "command, `op`, queue, fields and their bits", _command_rows(), _COMMANDS
        ),
        table("Named values", "field, values", values, _VALUES),
        table("Vector functions", "function, value, reads", functions, _FUNCTIONS),
        table("Faults", "cause, name", ((each.value, f"`{each.name}`") for each in Fault), _FAULTS),
    ]
    return "\n".join(sections)
