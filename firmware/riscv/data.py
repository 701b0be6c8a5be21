"""The directives that put values and padding in a section."""

import math
import re
import struct
from functools import partial

from waferlab.firmware.files import read_bytes
from waferlab.firmware.riscv.expressions import Expression, NotYetKnown
from waferlab.firmware.riscv.lexer import Statement, string_bytes
from waferlab.firmware.riscv.rv32 import RV32
from waferlab.firmware.riscv.sections import Position, Region, Section
from waferlab.firmware.riscv.spans import Span
from waferlab.firmware.riscv.unit import Directive, Unit

MAX_ALIGNMENT = 1 << 16

_NOP = RV32["addi"].encode(rd=0, rs1=0, imm=0).to_bytes(4, "little")
_DECIMAL_FLOAT = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf(inity)?|nan)", re.I | re.A)
_HEX_FLOAT = re.compile(r"[-+]?0x[0-9a-f]+(\.[0-9a-f]*)?p[-+]?\d+", re.I | re.A)


def _packed(expression: Expression, size: int) -> bytes:
    bits = 8 * size
    value = expression.within(-(1 << bits - 1), (1 << bits) - 1, f"a value of {bits} bits")
    return (value % (1 << bits)).to_bytes(size, "little")


def _render_integer(expression: Expression, _: int, size: int) -> bytes:
    return _packed(expression, size)


def _integers(unit: Unit, statement: Statement, size: int) -> None:
    for operand in statement.operands():
        unit.section.append(operand, size, partial(_render_integer, unit.symbols.parse(operand)))


def _float(unit: Unit, operand: Span, code: str) -> bytes:
    if _HEX_FLOAT.fullmatch(operand.text):
        value = float.fromhex(operand.text)
    elif _DECIMAL_FLOAT.fullmatch(operand.text):
        value = float(operand.text)
    else:
        value = unit.constant(operand)
    if math.isinf(value) and "inf" not in operand.text.lower():
        raise OverflowError
    return struct.pack(code, float(value))


def _floats(unit: Unit, statement: Statement, code: str) -> None:
    for operand in statement.operands():
        try:
            data = _float(unit, operand, code)
        except OverflowError:
            raise operand.error(f"{operand.quoted} is too large for {statement.name}") from None
        unit.section.append(operand, len(data), data)


def _strings(unit: Unit, statement: Statement, terminator: bytes) -> None:
    for operand in statement.operands():
        data = string_bytes(operand) + terminator
        unit.section.append(operand, len(data), data)


def _incbin(unit: Unit, statement: Statement) -> None:
    name, *window = statement.operands(1, 3)
    _, data = unit.load(name, read_bytes)
    if window:
        data = data[unit.symbols.parse(window[0]).within(0, len(data), "the offset") :]
    if window[1:]:
        data = data[: unit.symbols.parse(window[1]).within(0, len(data), "the length")]
    unit.section.append(name, len(data), data)


def _optional(unit: Unit, operands: list[Span], index: int) -> Expression | None:
    given = index < len(operands) and operands[index].text
    return unit.symbols.parse(operands[index]) if given else None


def _repeat(unit: Unit, count: Expression, size: int, value: Expression | None) -> None:
    def render(_: int, total: int) -> bytes:
        if count.value() < 0:
            raise count.span.error(f"the count must not be negative, but is {count.value()}")
        return _packed(value, size) * (total // size) if value else bytes(total)

    if (known := count.known()) is not None:
        unit.section.append(count.span, max(0, known) * size, render)
    else:
        unit.section.append(count.span, 0, render, measure=lambda _: count.value() * size)


def _space(unit: Unit, statement: Statement) -> None:
    operands = statement.operands(1, 2)
    _repeat(unit, unit.symbols.parse(operands[0]), 1, _optional(unit, operands, 1))


def _fill(unit: Unit, statement: Statement) -> None:
    operands = statement.operands(1, 3)
    width = _optional(unit, operands, 1)
    size = width.within(1, 8, "the size") if width else 1
    _repeat(unit, unit.symbols.parse(operands[0]), size, _optional(unit, operands, 2))


def power_of_two(unit: Unit, span: Span) -> int:
    alignment = unit.symbols.parse(span).within(0, MAX_ALIGNMENT, "the alignment") or 1
    if alignment.bit_count() != 1:
        raise span.error(f"the alignment must be a power of two, not {alignment}")
    return alignment


def align(
    section: Section,
    span: Span,
    alignment: int,
    fill: Expression | None = None,
    most: int = MAX_ALIGNMENT,
) -> None:
    """Pad to a multiple of `alignment`, unless that takes more than `most` bytes."""

    def measure(address: int) -> int:
        gap = -address % alignment
        return gap if gap <= most else 0

    def render(_: int, size: int) -> bytes:
        if fill:
            return _packed(fill, 1) * size
        is_text = section.region is Region.TEXT
        return bytes(size % 4) + _NOP * (size // 4) if is_text else bytes(size)

    section.alignment = max(section.alignment, alignment)
    if len(section.fragments) == 1:  # the distance from the aligned start is known already
        section.append(span, measure(section.here().offset), render)
    else:
        section.append(span, 0, render, measure=measure)


def _align(unit: Unit, statement: Statement, *, in_bytes: bool) -> None:
    operands = statement.operands(1, 3)
    if in_bytes:
        alignment = power_of_two(unit, operands[0])
    else:
        largest = MAX_ALIGNMENT.bit_length() - 1
        alignment = 1 << unit.symbols.parse(operands[0]).within(0, largest, "the power of two")
    limit = _optional(unit, operands, 2)
    most = limit.within(1, MAX_ALIGNMENT, "the most to skip") if limit else MAX_ALIGNMENT
    align(unit.section, operands[0], alignment, _optional(unit, operands, 1), most)


def _org(unit: Unit, statement: Statement) -> None:
    operands = statement.operands(1, 2)
    section, fill = unit.section, _optional(unit, operands, 1)
    expression = unit.symbols.parse(operands[0])
    try:
        value = expression.evaluate()
    except NotYetKnown:
        value = expression.value()
    target = Position(section.fragments[0], value) if isinstance(value, int) else value
    if target.fragment.section is not section:
        raise operands[0].error(f".org cannot leave {section.name}")

    def render(address: int, size: int) -> bytes:
        if target.address < address:
            raise operands[0].error(f".org cannot go back, by {address - target.address} bytes")
        return _packed(fill, 1) * size if fill else bytes(size)

    section.append(operands[0], 0, render, measure=lambda address: target.address - address)


DATA_DIRECTIVES: dict[str, Directive] = {
    ".byte": partial(_integers, size=1),
    **dict.fromkeys((".half", ".short", ".hword", ".2byte"), partial(_integers, size=2)),
    **dict.fromkeys((".word", ".long", ".int", ".4byte"), partial(_integers, size=4)),
    **dict.fromkeys((".quad", ".dword", ".8byte"), partial(_integers, size=8)),
    ".float16": partial(_floats, code="<e"),
    **dict.fromkeys((".float", ".single"), partial(_floats, code="<f")),
    ".double": partial(_floats, code="<d"),
    ".ascii": partial(_strings, terminator=b""),
    **dict.fromkeys((".asciz", ".string"), partial(_strings, terminator=b"\0")),
    ".incbin": _incbin,
    **dict.fromkeys((".space", ".skip", ".zero"), _space),
    ".fill": _fill,
    ".balign": partial(_align, in_bytes=True),
    **dict.fromkeys((".p2align", ".align"), partial(_align, in_bytes=False)),
    ".org": _org,
}
