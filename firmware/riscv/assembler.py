"""An assembler for GNU syntax, driven by an instruction table. See docs/reference/assembly.md."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path

from waferlab.firmware.diagnostics import suggestion
from waferlab.firmware.files import MAX_SOURCE_BYTES
from waferlab.firmware.image import Image
from waferlab.firmware.riscv.directives import DIRECTIVES, standard_section
from waferlab.firmware.riscv.encoder import encode, forms_by_mnemonic
from waferlab.firmware.riscv.expressions import Function
from waferlab.firmware.riscv.isa import InstructionSet
from waferlab.firmware.riscv.lexer import NAME
from waferlab.firmware.riscv.placement import build_image
from waferlab.firmware.riscv.preprocessor import Preprocessor
from waferlab.firmware.riscv.pseudo import SEQUENCES
from waferlab.firmware.riscv.rv32 import REGISTERS
from waferlab.firmware.riscv.spans import PRELUDE, AssemblyError
from waferlab.firmware.riscv.symbols import Shadowed
from waferlab.firmware.riscv.unit import Extension, Unit

__all__ = ["AssemblyError", "Extension", "Function", "assemble"]

_NO_EXTENSION = Extension()


def assemble(
    source: str,
    isa: InstructionSet,
    *,
    name: str = "<source>",
    defines: Mapping[str, int] = {},
    include_dirs: Iterable[str | os.PathLike[str]] = (),
    extension: Extension = _NO_EXTENSION,
    memory_bytes: int = 1 << 20,
) -> Image:
    """Assemble one source into an image that starts at address 0, or raise AssemblyError.

    `name` is the file that messages name; `.include` looks beside it, then in `include_dirs`.
    Each of `defines` acts as a `.set` before the first line.
    """
    if len(source) > MAX_SOURCE_BYTES:
        raise AssemblyError(f"{name} is larger than the limit of {MAX_SOURCE_BYTES >> 20} MiB")
    for symbol in defines:
        if not re.fullmatch(NAME, symbol):
            raise AssemblyError(f"cannot define {symbol!r}: it is not a symbol's name")
    folders = [Path(folder) for folder in include_dirs]
    while True:
        unit = Unit(extension, defines=defines, include_dirs=folders, registers=REGISTERS)
        try:
            _read(unit, source, name, isa, extension)
        except Shadowed as shadowed:
            kept = {key: value for key, value in extension.symbols.items() if key != shadowed.name}
            extension = replace(extension, symbols=kept)
        else:
            sections = unit.sections.values()
            return build_image(sections, unit.symbols, memory_bytes, extension.scratchpads)


def _read(unit: Unit, source: str, name: str, isa: InstructionSet, extension: Extension) -> None:
    forms = forms_by_mnemonic(isa)
    forms = forms | {synonym: forms[real] for synonym, real in extension.synonyms.items()}
    handlers = {**SEQUENCES, **DIRECTIVES, **extension.directives}
    handlers |= {scratchpad.name: standard_section for scratchpad in extension.scratchpads}
    preprocessor = Preprocessor(unit)
    prelude = preprocessor.statements(extension.prelude, PRELUDE)
    for statement in chain(prelude, preprocessor.statements(source, name)):
        if statement.name in forms:
            encode(unit, statement, forms[statement.name])
        elif statement.name in handlers:
            handlers[statement.name](unit, statement)
        elif not statement.name.startswith(".cfi_"):
            kind = "directive" if statement.name.startswith(".") else "instruction or macro"
            hint = suggestion(statement.name, [*forms, *handlers, *preprocessor.names])
            raise statement.head.error(f"no {kind} is named {statement.head.quoted}{hint}")
