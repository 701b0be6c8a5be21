"""Matches an instruction's operands against the ways in which the table lets it be written."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from waferlab.firmware.riscv.isa import Instruction, Kind, Operand
from waferlab.firmware.riscv.lexer import Statement, split_keyword
from waferlab.firmware.riscv.rv32 import REGISTERS
from waferlab.firmware.riscv.spans import Span

# A NAME operand comes back as its value; any other as text still to be parsed.
Arguments = dict[str, int | Span]

_BRACKETED_NAME = re.compile(r"\(\s*([A-Za-z]\w*)\s*\)$")
_ENDS_IN_FUNCTION = re.compile(r"(^|[^\w)\s])\s*%\w+$")


@dataclass(frozen=True)
class Slot:
    """What stands between two commas: an operand, or `operand(base)`.

    The value also goes to the operands in `copies`.
    """

    operand: Operand
    base: Operand | None = None
    copies: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Mismatch:
    """The operand at `index` should have been what `expected` describes."""

    index: int
    span: Span
    expected: str


class Form:
    """One way to write an instruction. `syntax` may leave out the operands that are `fixed`."""

    def __init__(
        self, instruction: Instruction, syntax: str, fixed: Mapping[str, int] | None = None
    ) -> None:
        by_name = {operand.name: operand for operand in instruction.operands}
        self.instruction = instruction
        self.slots: list[Slot] = []
        self.keywords: dict[str, Operand] = {}
        for part in filter(None, syntax.split(", ")):
            names, _, base = part.removesuffix(")").partition("(")
            name, *copies = names.split("=")
            if by_name[name].keyword:
                self.keywords[name] = by_name[name]
            else:
                self.slots.append(Slot(by_name[name], by_name.get(base), tuple(copies)))
        self._unwritten: Arguments = {
            operand.name: operand.default
            for operand in instruction.operands
            if operand.default is not None
        }
        self._unwritten.update(fixed or {})
        self._least = sum(bool(slot.base) or slot.operand.default is None for slot in self.slots)

    def usage(self, mnemonic: str) -> str:
        parts = []
        for slot in self.slots:
            text = f"{slot.operand.name}({slot.base.name})" if slot.base else slot.operand.name
            parts.append(text if slot.base or slot.operand.default is None else f"[{text}]")
        parts += [f"[{name}={'NAME' if o.names else 'N'}]" for name, o in self.keywords.items()]
        return f"{mnemonic} {', '.join(parts)}".rstrip()

    def match(self, operands: list[Span]) -> Arguments | _Mismatch | None:
        """None means the wrong number of operands."""
        arguments = self._unwritten.copy()
        if self.keywords:
            operands = self._take_keywords(operands, arguments)
        if not self._least <= len(operands) <= len(self.slots):
            return None
        for index, (slot, span) in enumerate(zip(self.slots, operands, strict=False)):
            operand = slot.operand
            if slot.base:
                offset, base = split_address(span)
                if base is None and operand.default is None:
                    return _Mismatch(index, span, "an address such as 4(sp)")
                register = slot.base.names.get(base.text.lower()) if base else 0
                if register is None:
                    return _Mismatch(index, base or span, describe(slot.base))
                arguments[slot.base.name] = register
                arguments[operand.name] = offset if offset.text or not base else 0
            elif operand.kind is Kind.NAME:
                value = operand.names.get(span.text.lower())
                if value is None:
                    return _Mismatch(index, span, describe(operand))
                arguments[operand.name] = value
                for name in slot.copies:
                    arguments[name] = value
            else:
                arguments[operand.name] = span
        return arguments

    def _take_keywords(self, operands: list[Span], arguments: Arguments) -> list[Span]:
        positional, given = [], set()
        for span in operands:
            keyword, value = split_keyword(span)
            if keyword is None:
                positional.append(span)
                continue
            name = keyword.text.lower()
            if name not in self.keywords:
                choices = " or ".join(f"{each}=" for each in self.keywords)
                raise keyword.error(f"expected {choices}, not {keyword.quoted}")
            if name in given:
                raise keyword.error(f"{name} is given twice")
            given.add(name)
            arguments[name] = self.keywords[name].names.get(value.text.lower(), value)
        return positional


def choose(
    forms: Sequence[Form], statement: Statement, operands: list[Span]
) -> tuple[Instruction, Arguments]:
    """The first form that fits. If none does, the error is about those that came nearest."""
    mismatches = []
    for form in forms:
        result = form.match(operands)
        if isinstance(result, dict):
            return form.instruction, result
        if result:
            mismatches.append(result)
    if not mismatches:
        usages = dict.fromkeys(form.usage(statement.name) for form in forms)
        raise statement.head.error(f"wrong operands; write {' or '.join(usages)}")
    furthest = max(mismatches, key=lambda each: (each.index, each.span.column))
    expected = dict.fromkeys(each.expected for each in mismatches if each.span == furthest.span)
    raise furthest.span.error(f"expected {' or '.join(expected)}, not {furthest.span.quoted}")


def split_address(span: Span) -> tuple[Span, Span | None]:
    """The two parts of `offset(base)`. Brackets that belong to the expression give no base."""
    match = _BRACKETED_NAME.search(span.text)
    if not match:
        return span, None
    offset = span.part(0, match.start())
    if offset.text:
        is_base = re.match(r"[\w)'\"]", offset.text[-1]) and not _ENDS_IN_FUNCTION.search(
            offset.text[-80:]
        )
    else:
        is_base = match[1].lower() in REGISTERS
    return (offset, span.part(*match.span(1))) if is_base else (span, None)


def describe(operand: Operand) -> str:
    """The values that an operand takes, in words."""
    if operand.kind is not Kind.NAME:
        values = operand.values
        step = f" in steps of {values.step}" if values.step > 1 else ""
        return f"{values[0]} to {values[-1]}{step}"
    if operand.names == REGISTERS:
        return "a register"
    families = defaultdict(list)
    for name in operand.names:
        families[name.rstrip("0123456789")].append(name)
    return " or ".join(
        f"{names[0]} to {names[-1]}" if len(names) > 1 else names[0] for names in families.values()
    )
