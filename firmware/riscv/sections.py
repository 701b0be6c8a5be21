"""Sections, and what they hold before any address is known."""

from __future__ import annotations

import enum
from collections.abc import Callable
from dataclasses import dataclass, field

from waferlab.firmware.riscv.spans import Span

MAX_PIECES = 100_000  # in a section; memory is full long before

# Bytes, or how to make them from their address and size once everything is placed.
Content = bytes | Callable[[int, int], bytes]


class Region(enum.IntEnum):
    """Where a section goes. Memory holds them in this order."""

    TEXT = 0
    RODATA = 1
    DATA = 2
    BSS = 3
    SCRATCHPAD = 4  # zeros, in a memory of their own
    NOTE = 5  # not loaded


@dataclass(frozen=True)
class Scratchpad:
    """A second memory. The section `name` and its variants lie there, and hold only zeros."""

    name: str
    address: int
    size: int


def is_variant(name: str, standard: str) -> bool:
    """Whether `name` is `standard` itself, or goes on from it as .text.foo does from .text."""
    return f"{name}.".startswith(f"{standard}.")


STANDARD_SECTIONS = {
    ".text": Region.TEXT,
    ".rodata": Region.RODATA,
    ".srodata": Region.RODATA,
    ".data": Region.DATA,
    ".sdata": Region.DATA,
    ".bss": Region.BSS,
    ".sbss": Region.BSS,
    ".note": Region.NOTE,
    ".comment": Region.NOTE,
}


@dataclass(slots=True)
class Piece:
    """The bytes of one instruction or value. `measure` gives a size that depends on addresses."""

    span: Span
    offset: int
    size: int
    content: Content
    is_code: bool
    measure: Callable[[int], int] | None


@dataclass(slots=True, eq=False)
class Fragment:
    """Pieces at known distances from each other: only the last may change its size."""

    section: Section
    pieces: list[Piece] = field(default_factory=list)
    address: int = 0

    @property
    def size(self) -> int:
        return self.pieces[-1].offset + self.pieces[-1].size if self.pieces else 0


@dataclass(frozen=True, slots=True)
class Position:
    fragment: Fragment
    offset: int

    @property
    def address(self) -> int:
        return self.fragment.address + self.offset


class Section:
    def __init__(self, name: str, region: Region) -> None:
        self.name = name
        self.region = region
        self.alignment = 4
        self.fragments = [Fragment(self)]
        self._pieces = 0

    @property
    def start(self) -> int:
        return self.fragments[0].address

    @property
    def end(self) -> int:
        return self.here().address

    def here(self) -> Position:
        return Position(self.fragments[-1], self.fragments[-1].size)

    def append(
        self,
        span: Span,
        size: int,
        content: Content,
        *,
        is_code: bool = False,
        measure: Callable[[int], int] | None = None,
    ) -> None:
        """Add a piece. With `measure`, `size` is only a first guess, and code never shrinks."""
        self._pieces += 1
        if self._pieces > MAX_PIECES:
            raise span.error(f"{self.name} has more than {MAX_PIECES:,} instructions and values")
        fragment = self.fragments[-1]
        fragment.pieces.append(Piece(span, fragment.size, size, content, is_code, measure))
        if measure:
            self.fragments.append(Fragment(self))
