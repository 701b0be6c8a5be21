"""What the reports and the recordings are told of a launch."""

import linecache
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from waferlab.firmware.diagnostics import printable
from waferlab.firmware.grid import PE
from waferlab.firmware.image import SourceLine
from waferlab.firmware.riscv.elf import Executable
from waferlab.firmware.tensix.cores import Core
from waferlab.firmware.tensix.program import Program


@dataclass(frozen=True)
class Launched:
    """Bare machine code has a program with no kernels, and no executables."""

    program: Program
    executables: Mapping[PE, Mapping[Core, Executable]] = field(default_factory=dict)
    semaphores: Mapping[int, int] = field(default_factory=dict)  # the address of each number
    buffers: Mapping[PE, Mapping[int, range]] = field(default_factory=dict)  # each number's L1

    def line(self, pe: PE, core: Core, pc: int) -> SourceLine | None:
        """With its text, if the source can be read."""
        executable = self.executables.get(pe, {}).get(core)
        if not (line := executable and executable.lines.get(pc)):
            return None
        return replace(line, text=printable(self._text(line).strip()))

    def _text(self, line: SourceLine) -> str:
        if line.file in self._given:
            return "".join(self._given[line.file][line.line - 1 : line.line])
        linecache.checkcache(line.file)
        return linecache.getline(line.file, line.line)

    @cached_property
    def _given(self) -> dict[str, list[str]]:
        sources = (kernel.source for kernel in self.program.kernels)
        return {str(each.path): each.text.split("\n") for each in sources if each.text is not None}
