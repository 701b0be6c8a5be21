"""What the reports and the recordings are told of a launch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from waferlab.firmware.diagnostics import nearby, printable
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
    suspects: Sequence[str] = ()  # mistakes that the build found, and that could explain a hang

    def line(self, pe: PE, core: Core, pc: int) -> SourceLine | None:
        """With its text, if the source can be read."""
        executable = self.executables.get(pe, {}).get(core)
        if not (line := executable and executable.lines.get(pc)):
            return None
        if line not in self._quoted:
            text = "".join(self._lines(line.file)[line.line - 1 : line.line])
            self._quoted[line] = replace(line, file=nearby(line.file), text=printable(text.strip()))
        return self._quoted[line]

    def _lines(self, file: str) -> list[str]:
        if file not in self._texts:
            try:
                self._texts[file] = Path(file).read_text("utf-8-sig", "replace").split("\n")
            except OSError:
                self._texts[file] = []
        return self._texts[file]

    @cached_property
    def _texts(self) -> dict[str, list[str]]:
        sources = (kernel.source for kernel in self.program.kernels)
        return {str(each.path): each.text.split("\n") for each in sources if each.text is not None}

    @cached_property
    def _quoted(self) -> dict[SourceLine, SourceLine]:
        return {}
