"""The state of one assembly, and the extension through which a machine adds to the language."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from waferlab.firmware.errors import InputError
from waferlab.firmware.files import MAX_SOURCE_BYTES
from waferlab.firmware.riscv.expressions import Function
from waferlab.firmware.riscv.lexer import Statement, string_text
from waferlab.firmware.riscv.sections import STANDARD_SECTIONS, Region, Scratchpad, Section
from waferlab.firmware.riscv.spans import Span
from waferlab.firmware.riscv.symbols import SymbolTable

MAX_INCLUDES = 1000

Directive = Callable[["Unit", Statement], None]
_Loaded = TypeVar("_Loaded", str, bytes)


@dataclass(frozen=True, kw_only=True)
class Extension:
    """What a machine adds besides instructions. Every name but a symbol's is in lower case."""

    prelude: str = ""  # source that is read first
    symbols: Mapping[str, int] = field(default_factory=dict)  # the user's own definitions win
    functions: Mapping[str, Function] = field(default_factory=dict)
    directives: Mapping[str, Directive] = field(default_factory=dict)
    synonyms: Mapping[str, str] = field(default_factory=dict)  # other names for mnemonics
    notes: tuple[str, ...] = ()  # sections that are not loaded
    scratchpads: tuple[Scratchpad, ...] = ()
    # What the machine could have and does not: why it refuses a symbol, or a word and its mnemonic.
    refused_symbols: Mapping[str, str] = field(default_factory=dict)
    refuse_instruction: Callable[[int, str], str | None] = lambda _word, _mnemonic: None


class Unit:
    def __init__(
        self,
        extension: Extension,
        *,
        defines: Mapping[str, int],
        include_dirs: Sequence[Path],
        registers: Collection[str],
    ) -> None:
        self.section = Section(".text", Region.TEXT)
        self.sections = {".text": self.section}
        self.sections |= {name: Section(name, Region.NOTE) for name in extension.notes}
        self.standard_sections = STANDARD_SECTIONS | {
            scratchpad.name: Region.SCRATCHPAD for scratchpad in extension.scratchpads
        }
        self.previous = self.section
        self.pushed: list[tuple[Section, Section]] = []
        self.symbols = SymbolTable(
            here=lambda: self.section.here(),
            predefined=extension.symbols,
            refused=extension.refused_symbols,
            defines=defines,
            functions=extension.functions,
            registers=registers,
        )
        self.refuse_instruction = extension.refuse_instruction
        self._include_dirs = include_dirs
        self._includes = self._included_bytes = 0

    def constant(self, span: Span) -> int:
        return self.symbols.parse(span).value()

    def section_named(self, name: str, region: Region) -> Section:
        if name not in self.sections:
            self.sections[name] = Section(name, region)
        return self.sections[name]

    def load(self, name: Span, read: Callable[[Path], _Loaded]) -> tuple[Path, _Loaded]:
        """Read the file that a string names: from beside the source, or an include folder."""
        folders = [Path(name.line.file).parent, *self._include_dirs]
        relative = string_text(name)
        try:
            path = next(each / relative for each in folders if (each / relative).is_file())
            contents = read(path)
        except StopIteration:
            raise name.error(f"cannot find {name.text} in {', '.join(map(str, folders))}") from None
        except (InputError, OSError) as error:
            raise name.error(str(error)) from None
        self._includes += 1
        self._included_bytes += len(contents)
        if self._includes > MAX_INCLUDES or self._included_bytes > MAX_SOURCE_BYTES:
            raise name.error(
                f"a program may include {MAX_INCLUDES:,} files, "
                f"and {MAX_SOURCE_BYTES >> 20} MiB in all"
            )
        return path, contents
