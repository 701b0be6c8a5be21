"""The directives that choose sections and define symbols."""

import re
from functools import partial

from waferlab.firmware.riscv.data import DATA_DIRECTIVES, align, power_of_two
from waferlab.firmware.riscv.lexer import STRING, Statement, string_text, symbol_name
from waferlab.firmware.riscv.sections import Region, is_variant
from waferlab.firmware.riscv.spans import Span
from waferlab.firmware.riscv.unit import Directive, Unit

# There is no linker and no debugger for these to speak to. Nor is there for any `.cfi_` one.
_IGNORED = (
    *(".globl", ".global", ".local", ".weak", ".hidden", ".protected", ".internal", ".extern"),
    *(".type", ".attribute", ".option", ".file", ".loc", ".ident", ".addrsig", ".addrsig_sym"),
)


def _region(unit: Unit, name: str, operands: list[Span]) -> Region:
    for standard, region in unit.standard_sections.items():
        if is_variant(name, standard):
            return region
    if len(operands) == 1:
        raise operands[0].error(
            f"{name} is not a standard section; give it flags: "
            '"ax" for code, "aw" for data, or "" if it is not loaded'
        )
    flags = string_text(operands[1])
    if "a" not in flags:
        return Region.NOTE
    if "x" in flags:
        return Region.TEXT
    if any(operand.text[1:] == "nobits" for operand in operands[2:]):
        return Region.BSS
    return Region.DATA if "w" in flags else Region.RODATA


def _enter(unit: Unit, name: str, operands: list[Span]) -> None:
    if name.lower() in unit.standard_sections or name.lower() in unit.sections:
        name = name.lower()
    section = unit.sections.get(name) or unit.section_named(name, _region(unit, name, operands))
    unit.previous, unit.section = unit.section, section


def standard_section(unit: Unit, statement: Statement) -> None:
    _enter(unit, statement.name, statement.operands(0, 0))


def _section(unit: Unit, statement: Statement) -> None:
    operands = statement.operands(1)
    name = operands[0]
    if not re.fullmatch(rf'[^\s"]+|{STRING}', name.text):
        raise name.error(f"expected the name of a section, not {name.quoted}")
    _enter(unit, name.text.strip('"'), operands)


def _push_section(unit: Unit, statement: Statement) -> None:
    unit.pushed.append((unit.section, unit.previous))
    _section(unit, statement)


def _pop_section(unit: Unit, statement: Statement) -> None:
    statement.operands(0, 0)
    if not unit.pushed:
        raise statement.head.error(".popsection has no .pushsection before it")
    unit.section, unit.previous = unit.pushed.pop()


def _previous(unit: Unit, statement: Statement) -> None:
    statement.operands(0, 0)
    unit.section, unit.previous = unit.previous, unit.section


def _set(unit: Unit, statement: Statement, *, once: bool = False) -> None:
    name, value = statement.operands(2, 2)
    unit.symbols.assign(name, unit.symbols.parse(value), once=once)


def _assign(unit: Unit, statement: Statement) -> None:
    unit.symbols.assign(statement.head, unit.symbols.parse(statement.rest))


def _size(unit: Unit, statement: Statement) -> None:
    name, size = statement.operands(2, 2)
    unit.symbols.sizes[symbol_name(name)] = unit.symbols.parse(size)


def _common(unit: Unit, statement: Statement) -> None:
    name, size, *alignment = statement.operands(2, 3)
    section = unit.section_named(".bss.common", Region.BSS)
    align(section, name, power_of_two(unit, alignment[0]) if alignment else 4)
    length = unit.symbols.sizes[symbol_name(name)] = unit.symbols.parse(size)
    unit.symbols.define_label(name, section.here())
    section.append(size, length.within(0, 1 << 62, "the size"), lambda _, count: bytes(count))


def _ignore(unit: Unit, statement: Statement) -> None:
    """Accept a directive that changes nothing in an image."""


DIRECTIVES: dict[str, Directive] = {
    **dict.fromkeys((".text", ".rodata", ".data", ".bss"), standard_section),
    ".section": _section,
    ".pushsection": _push_section,
    ".popsection": _pop_section,
    ".previous": _previous,
    ".set": _set,
    ".equ": _set,
    ".equiv": partial(_set, once=True),
    "=": _assign,
    ".size": _size,
    ".comm": _common,
    ".lcomm": _common,
    **dict.fromkeys(_IGNORED, _ignore),
    **DATA_DIRECTIVES,
}
