"""Gives out the tile's DSRs and FIFOs.

A program's DSR takes a register in each file that it is used from, and no other. So its ID need not
exist on the tile, and it may stand in any operand's place.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from waferlab.firmware.csl import types
from waferlab.firmware.csl.outlines import Outline
from waferlab.firmware.csl.source import Span
from waferlab.firmware.csl.values import Value, Variable, hidden_global
from waferlab.firmware.errors import InputError
from waferlab.firmware.layout import Layout
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.instructions import DSR_FILES

DEST, SRC0, SRC1 = range(3)
FILE_NAMES = ("dest", "src0", "src1")
SCRATCH = -1  # the ID of the DSR into which an operation loads a DSD
FILES: dict[types.Type, int] = {
    types.DSR_DEST: DEST,
    types.DSR_SRC0: SRC0,
    types.DSR_SRC1: SRC1,
    types.DSR_FIFO_DEST: DEST,
    types.DSR_FIFO_SRC1: SRC1,
}

# A DSD's `options`. With `binds`, its color is bound to its input queue when it is used.
OPTIONS = Layout(indexed=1, control=1, advance=1, wavelets=2, zero=2, binds=1, priority=2)


class Dsr(NamedTuple):
    file: int
    id: int

    def __str__(self) -> str:
        return f"dsr_{FILE_NAMES[self.file]} {self.id}"


def dsr_of(value: Value) -> Dsr:
    return Dsr(FILES[value.type], value.data)


@dataclass
class DsrUse:
    """All that the program does with one of its DSRs."""

    registers: dict[int, str] = field(default_factory=dict)  # by file
    element_sizes: set[int] = field(default_factory=set)
    # A DSR cannot be read, so these are kept in memory too. LLVM drops those that nothing reads.
    extent: Variable = field(default_factory=lambda: hidden_global(types.U32))
    settings: Variable = field(default_factory=lambda: hidden_global(types.U16))
    possible_settings: set[int] = field(default_factory=lambda: {0})
    outlines: list[Outline] = field(default_factory=list)  # of all that it may hold
    steps: set[bool] = field(default_factory=set)  # whether each load has `.single_step`


@dataclass(eq=False)
class Fifo:
    buffer: Value
    size: int
    mode: dict[str, str | Value]  # the keywords of `fifo.mode`
    priority: int
    lengths: dict[int, Variable]  # for writing and reading, by the file of that operand
    span: Span


class Registers:
    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        self._taken = [0] * len(DSR_FILES)
        self.uses: dict[Dsr, DsrUse] = defaultdict(DsrUse)
        self.settings: list[dict[str, Any] | None] = [None]  # what DSRs are loaded with, by number
        self.fifos: dict[Fifo, int] = {}
        self.fifo_in: dict[Dsr, Fifo] = {}
        self.fifo_with: dict[int, Fifo] = {}  # by XDSR
        self.generators: list[Variable] = []  # which is active and each one's state, if needed
        self.made: dict[Span, Outline] = {}  # the latest DSD that each builtin has given
        self.strays: list[Outline] = []  # DSDs that leave their arrays, and have not been used
        self.reworks_dsds = False  # whether it changes any that the compiler cannot see
        # Each options word that a DSD of a type can have. Instructions take them as immediates.
        self.options: dict[object, set[int]] = defaultdict(lambda: {0})

    def register(self, dsr: Dsr, file: int) -> str:
        registers = self.uses[dsr].registers
        if file not in registers:
            if self._taken[file] == self._arch.dsrs[file]:
                raise InputError(
                    f"the program needs more than the {self._taken[file]} {FILE_NAMES[file]} DSRs "
                    f"of {self._arch.name}, counting one for its DSDs"
                )
            registers[file] = f"{DSR_FILES[file]}{self._taken[file]}"
            self._taken[file] += 1
        return registers[file]

    def settings_number(self, choices: dict[str, Any]) -> int:
        """Known settings that are alike share one, since code is made for each."""
        if all(each.value.known for each in choices.values()):
            values = {name: each.value for name, each in choices.items()}
            for number, other in enumerate(self.settings):
                if other is not None and values == {n: each.value for n, each in other.items()}:
                    return number
        self.settings.append(choices)
        return len(self.settings) - 1

    def fifo_number(self, fifo: Fifo) -> int:
        if fifo not in self.fifos and len(self.fifos) == self._arch.fifos:
            arch = self._arch
            raise InputError(f"the program uses more than the {arch.fifos} FIFOs of {arch.name}")
        return self.fifos.setdefault(fifo, len(self.fifos))
