"""What the reports and the recordings are told of a launch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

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
        executable = self.executables.get(pe, {}).get(core)
        return executable.lines.get(pc) if executable else None
