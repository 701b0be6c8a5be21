"""What the reports and the recordings are told of a launch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from waferlab.firmware.grid import PE
from waferlab.firmware.image import SourceLine
from waferlab.firmware.quoting import Quoter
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
        line = executable.lines.get(pc) if executable else None
        return self._quoter(line) if line else None

    @cached_property
    def _quoter(self) -> Quoter:
        sources = (kernel.source for kernel in self.program.kernels)
        return Quoter({str(each.path): each.text for each in sources if each.text is not None})
