"""LLVM optimises a listing and prints it as assembly, which our assembler makes an image."""

import re
import struct
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from waferlab.firmware.csl.codegen import software
from waferlab.firmware.csl.codegen.ir import ENTRY, MARKER, Listing
from waferlab.firmware.csl.codegen.spare import spare_note
from waferlab.firmware.errors import InputError
from waferlab.firmware.image import Image, SourceLine, Symbol
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.assembly import AssemblyError, assemble

_TRIPLE = "riscv32-unknown-elf"
_MERGED = ".merged"
_LARGEST_SHOWN = 3
_TOO_LARGE = re.compile(r"the program needs .*")

Row = tuple[str, SourceLine | None]  # a line of assembly, and the CSL that it comes from
_AT_NULL: Row = "ebreak", SourceLine("<address 0>", 1, "a call through a null function pointer")


def build_image(
    listing: Listing, directives: list[str], arch: Arch
) -> tuple[Image, dict[str, Symbol]]:
    """`directives` are assembly, and follow the code. Also gives all of its labels."""
    assembly = _optimised_assembly(listing.text(), arch)
    rows = [*_with_tile_instructions(assembly, listing), *((each, None) for each in directives)]
    if listing.calls_pointers:
        rows.insert(0, _AT_NULL)
    # LLVM merges globals, and then they are no labels, so a table gives their addresses.
    merged = re.findall(r"^(\S+) = ", assembly, re.MULTILINE)
    rows += [(f'.section {_MERGED}, ""', None), *((f".word {each}", None) for each in merged)]
    rows += software.support(assembly, arch)
    try:
        image = assemble("\n".join(text for text, _ in rows), arch=arch, name="<compiled>")
    except AssemblyError as error:
        if too_large := _TOO_LARGE.search(str(error)):
            raise InputError(too_large[0] + _largest(listing)) from None
        raise
    found = ((address, rows[line.line - 1][1]) for address, line in image.lines.items())
    origins = {address: line for address, line in found if line}
    notes = dict(image.notes)
    addresses = struct.iter_unpack("<I", notes.pop(_MERGED, b""))
    aliases = {name: Symbol(at, 0) for name, (at,) in zip(merged, addresses, strict=True)}
    labels = {**image.symbols, **aliases}
    notes |= spare_note(assembly, labels, listing)
    return replace(image, symbols=_symbols(labels, listing), lines=origins, notes=notes), labels


@cache
def _machine(features: str) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple(_TRIPLE)
    return target.create_target_machine(features=features, codemodel="small")


def _optimised_assembly(text: str, arch: Arch) -> str:
    machine = _machine(software.llvm_features(arch))
    header = f'target triple = "{_TRIPLE}"\ntarget datalayout = "{machine.target_data}"\n'
    module = llvm.parse_assembly(header + text, llvm.create_context())
    module.verify()
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_unrolling = False  # code shares its 48 KiB with the data
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    if not software.is_complete(arch):
        module = llvm.parse_assembly(software.with_calls(str(module), arch), llvm.create_context())
    return str(machine.emit_assembly(module))


def _with_tile_instructions(assembly: str, listing: Listing) -> list[Row]:
    origins = [None, *(span.source_line() for span in listing.spans)]
    rows: list[Row] = []
    origin, in_entry = None, False
    for text in assembly.split("\n"):
        head, *operands = text.replace(",", " ").split() or [""]
        if head == ".loc":
            origin = origins[int(operands[1])] or origin  # LLVM gives 0 for a merger of lines
        elif head == "call" and operands[0].startswith(MARKER):
            template = listing.markers[int(operands[0].removeprefix(MARKER))]
            rows += [(each, origin) for each in template()]
        elif head == ".cfi_offset" and in_entry:
            _forget_saving(operands[0], rows)
        elif not head.startswith(".cfi"):
            if head == ".type":
                in_entry, start = operands[0].startswith(ENTRY), listing.starts.get(operands[0])
                origin = start.source_line() if start else None
            rows.append((text, origin))
    return rows


def _forget_saving(register: str, rows: list[Row]) -> None:
    """LLVM saves registers even in a function that never returns, as a task does not."""
    saving = f"\tsw\t{register}, "
    del rows[next(at for at in range(-1, -len(rows), -1) if rows[at][0].startswith(saving))]


def _symbols(labels: dict[str, Symbol], listing: Listing) -> dict[str, Symbol]:
    symbols: dict[str, Symbol] = {}
    for label, found in labels.items():
        for name, size in listing.names.get(label, ()):
            unused = next(each for each in _variants(name) if each not in symbols)
            symbols[unused] = Symbol(found.address, found.size if size is None else size)
    return symbols


def _variants(name: str) -> Iterator[str]:
    yield name
    for number in range(1, 1 << 16):
        yield f"{name}#{number}"


def _largest(listing: Listing) -> str:
    named = (names[0] for names in listing.names.values() if names)
    sized = sorted(((size, name) for name, size in named if size), reverse=True)
    shown = ", ".join(f"{name} ({size:,})" for size, name in sized[:_LARGEST_SHOWN])
    return f"; its largest variables are {shown}" if shown else ""
