"""What the reports and the recordings are told of a launch."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from waferlab.firmware.diagnostics import printable
from waferlab.firmware.grid import PE
from waferlab.firmware.image import SourceLine
from waferlab.firmware.riscv.elf import Executable
from waferlab.firmware.tensix.cores import Core
from waferlab.firmware.tensix.program import Program, Role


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
        return replace(
            line, text=_plain("".join(self._lines(line.file)[line.line - 1 : line.line]))
        )

    def compute_source(self, pe: PE) -> list[SourceLine]:
        """Every line of the file of a worker's compute kernel."""
        kernels = (each for each in self.program.kernels if each.role is Role.COMPUTE)
        return [
            SourceLine(file, number, _plain(text))
            for file in (str(each.source.path) for each in kernels if pe in each.workers)
            for number, text in enumerate(self._lines(file), 1)
        ]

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


def _plain(text: str) -> str:
    return printable(text.strip())
