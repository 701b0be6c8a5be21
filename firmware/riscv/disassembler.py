"""Words back into source that assembles to the same words."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from waferlab.firmware.image import Image
from waferlab.firmware.riscv.isa import InstructionSet, Kind, Operand
from waferlab.firmware.riscv.lexer import NAME
from waferlab.firmware.riscv.sections import Scratchpad

_BYTES_A_ROW = 8


def disassemble_word(
    word: int, pc: int, isa: InstructionSet, labels: Mapping[int, str] = {}
) -> str:
    """One instruction, or `.word` if the word is illegal. `labels` names branch targets."""
    instruction = isa.decode(word)
    if instruction is None:
        return f".word {word:#010x}"
    by_name = {operand.name: operand for operand in instruction.operands}

    def show(name: str) -> str:
        if name not in by_name:  # a register that the instruction always uses
            return name
        operand = by_name[name]
        value = operand.extract(word)
        if operand.kind is Kind.TARGET:
            return labels.get(pc + value, f"{pc + value:#x}")
        return f"{name}={_show(operand, value)}" if operand.keyword else _show(operand, value)

    def is_default(part: str) -> bool:
        return part in by_name and by_name[part].extract(word) == by_name[part].default

    parts = [part for part in instruction.syntax.split(", ") if part]
    parts = [part for part in parts if not (is_default(part) and by_name[part].keyword)]
    if all(is_default(part) for part in parts if part in by_name and _optional(by_name[part])):
        parts = [part for part in parts if not is_default(part)]
    operands = re.sub(r"\w+", lambda name: show(name[0]), ", ".join(parts))
    return f"{instruction.mnemonic} {operands}".rstrip()


def _optional(operand: Operand) -> bool:
    return operand.default is not None and not operand.keyword


def _show(operand: Operand, value: int) -> str:
    for name, named in operand.names.items():
        if named == value:
            return name
    return f"{value:#x}" if operand.kind is Kind.UNSIGNED and value > 255 else str(value)


def disassemble_image(
    image: Image, isa: InstructionSet, scratchpads: Iterable[Scratchpad] = ()
) -> str:
    """A listing of the loaded sections, with each row's address in a comment."""
    listing = _Listing(image, isa)
    # Sections start at multiples of 4, so those are the only places to change section.
    data_start = min(_round_up(image.code_end), len(image.data))
    bss_start = _round_up(len(image.data))
    rows = ["    .text", *listing.rows(0, data_start, "code")]
    if data_start < len(image.data):
        rows += ["    .data", *listing.rows(data_start, len(image.data), "data")]
    if bss_start < image.size:
        rows += [*listing.labels_between(len(image.data), bss_start), "    .bss"]
        rows += listing.rows(bss_start, image.size, "zeros")
    rows += listing.labels_between(0, image.size + 1)
    for pad in scratchpads:
        ends = [
            each.address + each.size
            for each in image.symbols.values()
            if pad.address <= each.address <= pad.address + pad.size
        ]
        if ends:
            rows += [f"    {pad.name}", *listing.rows(pad.address, max(ends), "zeros")]
            rows += listing.labels_between(pad.address, max(ends) + 1)
    rows += listing.labels_between(0, None)
    return "".join(f"{row}\n" for row in rows)


def _round_up(address: int) -> int:
    return address + -address % 4


class _Listing:
    def __init__(self, image: Image, isa: InstructionSet) -> None:
        self._data, self._isa = image.data, isa
        self._unprinted: dict[int, list[str]] = defaultdict(list)
        for name, symbol in image.symbols.items():
            if re.fullmatch(NAME, name) and name != ".":
                self._unprinted[symbol.address].append(name)
        self._stops = sorted(self._unprinted)
        self._targets = {
            address: names[-1]
            for address, names in self._unprinted.items()
            if address < len(image.data)
        }

    def labels_between(self, start: int, end: int | None) -> Iterator[str]:
        """Labels that no row has printed: those that mark the end of a section."""
        for address in self._stops:
            if start <= address and (end is None or address < end):
                yield from self._labels(address)

    def _labels(self, address: int) -> list[str]:
        return [f"{name}:" for name in self._unprinted.pop(address, ())]

    def rows(self, address: int, end: int, kind: str) -> Iterator[str]:
        while address < end:
            yield from self._labels(address)
            index = bisect_right(self._stops, address)
            stop = min([end, *self._stops[index : index + 1]])
            text, size, note = self._row(address, stop, kind)
            yield f"    {text:<47} # {address:04x}{note}"
            address += size

    def _row(self, address: int, stop: int, kind: str) -> tuple[str, int, str]:
        if kind == "code" and address % 4 == 0 and stop - address >= 4:
            word = int.from_bytes(self._data[address : address + 4], "little")
            return disassemble_word(word, address, self._isa, self._targets), 4, f": {word:08x}"
        if kind == "code":
            stop = min(stop, _round_up(address + 1))
        chunk = self._data[address:stop]
        zeros = stop - address - len(chunk.lstrip(b"\0"))
        if kind == "zeros" or zeros >= _BYTES_A_ROW:
            return f".zero {zeros}", zeros, ""
        chunk = chunk[:_BYTES_A_ROW]
        return ".byte " + ",".join(f"{byte:#04x}" for byte in chunk), len(chunk), ""
