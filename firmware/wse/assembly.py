"""Assembly for a tile: RISC-V, our instructions, and names for its registers and formats."""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

from waferlab.firmware.errors import InputError
from waferlab.firmware.files import read_source
from waferlab.firmware.image import Image
from waferlab.firmware.riscv import assembler
from waferlab.firmware.riscv.assembler import AssemblyError, Extension
from waferlab.firmware.riscv.disassembler import disassemble_image
from waferlab.firmware.riscv.sections import Scratchpad
from waferlab.firmware.wse import refusals, vocabulary
from waferlab.firmware.wse.arch import CACHE_BASE, WSE2, Arch
from waferlab.firmware.wse.configuration import SECTION, Configuration, register_writes
from waferlab.firmware.wse.instructions import instruction_set
from waferlab.firmware.wse.registers import register_map

__all__ = ["AssemblyError", "assemble", "assemble_file", "disassemble", "register_writes"]

SYNONYMS = {"t.fmovh": "t.mov16", "t.fmovs": "t.mov32"}


def _cache(arch: Arch) -> Scratchpad:
    return Scratchpad(".cache", CACHE_BASE, arch.cache_bytes)


def assemble(
    source: str,
    *,
    arch: Arch = WSE2,
    name: str = "<source>",
    defines: Mapping[str, int] = {},
    include_dirs: Iterable[str | os.PathLike[str]] = (),
) -> Image:
    """Assemble one PE's program, or raise AssemblyError. See docs/reference/assembly.md.

    `name` is the file that messages name; `.include` looks beside it, then in `include_dirs`.
    Each of `defines` acts as a `.set` before the first line.
    """
    extension = Extension(
        symbols=vocabulary.symbols(arch),
        functions=vocabulary.functions(arch),
        directives=Configuration(arch).directives(),
        synonyms=SYNONYMS,
        notes=(SECTION,),
        scratchpads=(_cache(arch),),
        refused_symbols=vocabulary.refused_symbols(arch),
        refuse_instruction=partial(refusals.of_instruction, arch),
    )
    image = assembler.assemble(
        source,
        instruction_set(refusals.with_every_feature(arch)),
        name=name,
        defines=defines,
        include_dirs=include_dirs,
        extension=extension,
        memory_bytes=arch.sram_bytes,
    )
    try:
        refusals.check_registers(arch, register_writes(image))
    except InputError as error:
        raise AssemblyError(f"{name}: {error}") from None
    return image


def assemble_file(
    path: str | os.PathLike[str],
    *,
    arch: Arch = WSE2,
    name: str | None = None,
    defines: Mapping[str, int] = {},
    include_dirs: Iterable[str | os.PathLike[str]] = (),
) -> Image:
    """Assemble a UTF-8 file. Messages call it `name`, which is its path unless given."""
    path = Path(path)
    folders = [path.parent, *include_dirs] if name else include_dirs
    source = read_source(path)
    return assemble(
        source, arch=arch, name=name or str(path), defines=defines, include_dirs=folders
    )


def disassemble(image_or_bytes: Image | bytes, *, arch: Arch = WSE2) -> str:
    """Source that assembles to the same bytes. Bare bytes are all taken for code."""
    image = image_or_bytes
    if not isinstance(image, Image):
        image = Image(bytes(image), size=len(image), code_end=len(image))
    listing = disassemble_image(image, instruction_set(arch), [_cache(arch)])
    if writes := register_writes(image):
        names = {at: f"{each.name}[{index}]" for at, (each, index) in register_map(arch).items()}
        listing += f"    .section {SECTION}\n"
        for address, value in writes.items():
            row = f".half {address:#06x}, {value:#06x}"
            listing += f"    {row:<47} # {names.get(address, 'no register')}\n"
    return listing
