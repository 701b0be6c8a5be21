"""Loads the ELF executables that C and C++ compilers make. See docs/how-it-works/core.md."""

import io
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from elftools.elf.constants import E_FLAGS, P_FLAGS, SH_FLAGS
from elftools.elf.elffile import ELFFile

from waferlab.firmware.diagnostics import printable
from waferlab.firmware.errors import InputError
from waferlab.firmware.image import SourceLine, Symbol
from waferlab.firmware.riscv.dwarf import LazyLines, source_lines
from waferlab.firmware.riscv.frames import FrameTables

MAX_ELF_BYTES = 64 << 20

_WHOLE_ADDRESS_SPACE = (range(1 << 64),)
_OTHER_PROCESSORS = {0x9906: "Sunway's SW64", 0x9916: "Sunway's SW64", 0x9026: "Alpha"}


class Abi(NamedTuple):
    bits: int
    has_floats: bool
    remedy: str  # for an executable of another kind


RV32 = Abi(32, False, "build it with -march=rv32im -mabi=ilp32")


@dataclass(frozen=True)
class Segment:
    """`size` bytes of memory from `address`: `data`, and then zeros."""

    address: int
    data: bytes
    size: int

    @property
    def end(self) -> int:
        return self.address + self.size


@dataclass(frozen=True)
class Executable:
    """A linked program. Its segments are in order of address, and do not overlap.

    `lines` is keyed by each instruction's address. It gives files and line numbers but no text,
    since no file that an executable names is ever opened.
    """

    entry: int
    code_end: int
    segments: tuple[Segment, ...]
    symbols: Mapping[str, Symbol]
    lines: Mapping[int, SourceLine]
    functions: Mapping[Symbol, str] = field(default_factory=dict)  # static ones may share a name
    notes: Mapping[str, bytes] = field(default_factory=dict)  # by owner
    program_headers: tuple[bytes, ...] = ()
    frames: FrameTables | None = None  # only if it is read lazily

    def contents(self, memory: range) -> bytes:
        """What the addresses in `memory` hold when the program starts."""
        contents = bytearray(len(memory))
        for segment in self.segments:
            first = max(segment.address, memory.start)
            data = segment.data[first - segment.address : max(0, memory.stop - segment.address)]
            contents[first - memory.start : first - memory.start + len(data)] = data
        return bytes(contents)


def read_elf(
    path: str | os.PathLike[str],
    memories: Sequence[range] = _WHOLE_ADDRESS_SPACE,
    abi: Abi = RV32,
    *,
    lazy: bool = False,
) -> Executable:
    """Read a static executable, or raise InputError.

    `memories` are the addresses that the machine has. Each segment must lie within one of them.
    With `lazy`, the lines are read when first asked for, and damaged ones count as none.
    """
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_ELF_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    try:
        return _parse(data, memories, abi, lazy)
    except InputError as error:
        raise InputError(f"{path} {error}") from None
    except Exception as error:  # pyelftools meets damage with exceptions of a dozen kinds
        reason = printable(f"{type(error).__name__}: {error}")[:200]
        raise InputError(f"{path} is damaged or cut short ({reason})") from None


def _parse(data: bytes, memories: Sequence[range], abi: Abi, lazy: bool) -> Executable:
    if len(data) > MAX_ELF_BYTES:
        raise InputError(f"is larger than the limit of {MAX_ELF_BYTES >> 20} MiB")
    if not data.startswith(b"\x7fELF"):
        raise InputError("is not an ELF file")
    elf: Any = ELFFile(io.BytesIO(data))
    _check_target(elf, abi)
    _check_complete(elf["e_shoff"] + elf["e_shnum"] * elf["e_shentsize"], data)
    sections = list(elf.iter_sections())
    headers = [each for each in elf.iter_segments("PT_LOAD") if each["p_memsz"]]
    _check_sizes(headers, sections, data)

    segments = sorted(_segments(headers, sections, data, memories), key=lambda each: each.address)
    for first, second in pairwise(segments):
        if second.address < first.end:
            raise InputError(f"has two segments that overlap at {second.address:#x}")
    code, entry = _code(headers, sections), elf["e_entry"]
    if entry % 4 or not any(entry in each for each in code):
        raise InputError(f"starts at {entry:#x}, where it has no instruction; is _start defined?")
    symbols, functions = _symbols(sections)
    lines = (LazyLines if lazy else source_lines)(elf, code, symbols.values())
    code_end = max(each.stop for each in code) + 3 & ~3
    notes = {
        note["n_name"]: note["n_descdata"]
        for section in sections
        if section["sh_type"] == "SHT_NOTE"
        for note in section.iter_notes()
    }
    size = elf["e_phentsize"]
    starts = (elf["e_phoff"] + size * number for number in range(elf["e_phnum"]))
    table = tuple(data[start : start + size] for start in starts)
    extras = functions, notes, table, FrameTables(elf) if lazy else None
    return Executable(entry, code_end, tuple(segments), symbols, lines, *extras)


def _check_target(elf: Any, abi: Abi) -> None:
    rebuild = abi.remedy
    if (machine := elf["e_machine"]) != "EM_RISCV":
        name = _OTHER_PROCESSORS.get(machine, machine)
        raise InputError(f"is for another processor ({name}), not for RISC-V; {rebuild}")
    if elf.elfclass != abi.bits or not elf.little_endian:
        kind = f"{elf.elfclass}-bit" if elf.elfclass != abi.bits else "big-endian"
        raise InputError(f"is for {kind} RISC-V; {rebuild}")
    if elf["e_type"] == "ET_REL":
        raise InputError("is a relocatable object; link it into an executable")
    if elf["e_type"] != "ET_EXEC" or any(elf.iter_segments("PT_INTERP")):
        raise InputError("is not a static executable; link it with -static -no-pie")
    if elf["e_flags"] & E_FLAGS.EF_RISCV_RVC:
        raise InputError(f"uses compressed instructions, which the core lacks; {rebuild}")
    if elf["e_flags"] & E_FLAGS.EF_RISCV_FLOAT_ABI and not abi.has_floats:
        raise InputError(f"uses floating-point registers, which the core lacks; {rebuild}")


def _check_complete(end: int, data: bytes) -> None:
    if end > len(data):
        raise InputError(f"is cut short: it has {len(data):,} bytes, but refers to {end:,}")


def _check_sizes(headers: list[Any], sections: list[Any], data: bytes) -> None:
    """Before anything is copied or unpacked, since many headers may name the same bytes."""
    stored = [each for each in sections if each["sh_type"] not in ("SHT_NOBITS", "SHT_NULL")]
    for section in stored:
        _check_complete(section["sh_offset"] + section["sh_size"], data)
    for header in headers:
        if header["p_filesz"]:
            _check_complete(header["p_offset"] + header["p_filesz"], data)
        if header["p_filesz"] > header["p_memsz"]:
            raise InputError("is damaged: a segment has more data than room")
    sizes = sum(each["p_filesz"] for each in headers), sum(each.data_size for each in stored)
    if max(sizes) > MAX_ELF_BYTES:
        raise InputError(f"unpacks to more than the limit of {MAX_ELF_BYTES >> 20} MiB")


def _segments(
    headers: list[Any], sections: list[Any], data: bytes, memories: Sequence[range]
) -> Iterator[Segment]:
    def fits(start: int, end: int) -> bool:
        return any(memory.start <= start and end <= memory.stop for memory in memories)

    offsets = [each["sh_offset"] for each in sections if each["sh_flags"] & SH_FLAGS.SHF_ALLOC]
    for header in headers:
        address, offset, stored = header["p_paddr"], header["p_offset"], header["p_filesz"]
        # What runs elsewhere than it is loaded is copied, and zeroed, by the program itself.
        size = header["p_memsz"] if address == header["p_vaddr"] else stored
        skipped = 0
        if offset == 0 and stored and not fits(address, address + size):
            # A linker puts the file's own headers just below the address that it was given.
            skipped = min(stored, min(offsets, default=0))
        start, end = address + skipped, address + size
        if start == end:
            continue
        if not fits(start, end):
            have = ", ".join(f"{each.start:#x} to {each.stop - 1:#x}" for each in memories)
            raise InputError(f"does not fit: it needs {start:#x} to {end - 1:#x}; memory is {have}")
        yield Segment(start, data[offset + skipped : offset + stored], end - start)


def _code(headers: list[Any], sections: list[Any]) -> list[range]:
    """Where instructions run. Sections say so exactly, where a segment may also hold data."""
    flags = SH_FLAGS.SHF_ALLOC | SH_FLAGS.SHF_EXECINSTR
    spans = [
        (each["sh_addr"], each["sh_size"])
        for each in sections
        if each["sh_flags"] & flags == flags and each["sh_type"] == "SHT_PROGBITS"
    ] or [(each["p_vaddr"], each["p_filesz"]) for each in headers if each["p_flags"] & P_FLAGS.PF_X]
    return [range(start, start + size) for start, size in sorted(spans) if size and headers]


def _symbols(sections: list[Any]) -> tuple[dict[str, Symbol], dict[Symbol, str]]:
    """Local symbols come first in a table, so a global one replaces any of the same name."""
    found = [
        (symbol.name, Symbol(symbol["st_value"], symbol["st_size"]), symbol["st_info"]["type"])
        for section in sections
        if section["sh_type"] == "SHT_SYMTAB"
        for symbol in section.iter_symbols()
        if symbol["st_info"]["type"] in ("STT_FUNC", "STT_OBJECT", "STT_NOTYPE")
        and symbol["st_shndx"] != "SHN_UNDEF"
        and symbol.name
        and not symbol.name.startswith(("$x", "$d", ".L"))  # the assembler's own marks
    ]
    functions = {symbol: name for name, symbol, kind in found if kind == "STT_FUNC"}
    return {name: symbol for name, symbol, _ in found}, functions
