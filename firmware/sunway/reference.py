"""The manual's page of instructions, written from the tables."""

from collections import defaultdict
from collections.abc import Iterator

from waferlab.firmware.reference import instruction_table, table
from waferlab.firmware.riscv import rvv
from waferlab.firmware.sunway import cores
from waferlab.firmware.sunway.faults import Fault

_INTRODUCTION = """\
# Sunway instructions

This page lists what the MPE and the CPEs run besides RISC-V's RV64IMAFD and Zicsr. It is for anyone
who writes assembly, changes the RTL or reads a disassembly. [The cores](cores.md) and
[memory and DMA](memory.md) say how they behave. The encodings are our own, and not SW64's.

This page is generated from the tables in `firmware/sunway/`. After changing one of those, run
`python -m waferlab.tools.reference --arch sw26010 > docs/sunway/instructions.md`.
"""

_BOTH = """\
An instruction's *fixed bits* are its 32-bit word, in hexadecimal, with every operand zero. The
operands lie where RISC-V has them.
"""
_CPE = "On the MPE, these are the fault `WRONG_CORE`.\n"
_MPE = "On a CPE, these are the fault `WRONG_CORE`.\n"
_VECTOR = "These are as in version 1.0 of RISC-V's vector extension.\n"
_REGISTERS = "Those from 0xc00 on can only be read.\n"
_FAULTS = "[Debugging](debugging.md) says what the common ones mean.\n"


def _vector_rows() -> Iterator[tuple[str, str]]:
    kinds = {"set the element type": rvv.CONFIGURATION, "load and store": rvv.MEMORY}
    families = defaultdict(list)
    for each in rvv.OPERATIONS.values():
        families[each.family.value].append(each.instruction)
    for kind, instructions in (kinds | families).items():
        yield kind, ", ".join(f"`{each.name}`" for each in instructions)


def page() -> str:
    only_cpe, only_mpe = cores.FORBIDDEN[cores.Role.MPE], cores.FORBIDDEN[cores.Role.CPE]
    both = (each for each in cores.OWN if each not in (*only_cpe, *only_mpe))
    registers = ((f"{each:#05x}", f"`{each.name.lower()}`") for each in cores.Csr)
    sections = [
        _INTRODUCTION,
        instruction_table("Of both kinds of core", both, _BOTH),
        instruction_table("Of a CPE", only_cpe, _CPE),
        instruction_table("Of the MPE", only_mpe, _MPE),
        table("Vector instructions", "purpose, instructions", _vector_rows(), _VECTOR),
        table("Control registers", "number, name", registers, _REGISTERS),
        table("Faults", "cause, name", ((each.value, f"`{each.name}`") for each in Fault), _FAULTS),
    ]
    return "\n".join(sections)
