"""What the assembler produces."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePath


@dataclass(frozen=True)
class SourceLine:
    file: str
    line: int
    text: str

    @property
    def place(self) -> str:
        """In short. A name in angle brackets is a library's, and no path."""
        is_library = self.file.endswith(">")
        return f"{self.file if is_library else PurePath(self.file).name}:{self.line}"

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.text}"


@dataclass(frozen=True)
class Symbol:
    """A label. Its size is what `.size` says, or else the distance to the next label."""

    address: int
    size: int


@dataclass(frozen=True)
class Image:
    """Memory from address 0: the code up to `code_end`, the data, then zeros up to `size`.

    `lines` is keyed by each instruction's address. `notes` holds the sections that are not loaded.
    """

    data: bytes
    size: int
    code_end: int
    symbols: Mapping[str, Symbol] = field(default_factory=dict)
    lines: Mapping[int, SourceLine] = field(default_factory=dict)
    notes: Mapping[str, bytes] = field(default_factory=dict)
