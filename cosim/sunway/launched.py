"""What the reports and the recordings are told of a launch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from waferlab.cosim.sunway.backend import Backend
from waferlab.cosim.sunway.job import Job
from waferlab.cosim.sunway.space import Space
from waferlab.cosim.toolchain import clang
from waferlab.firmware.image import SourceLine, Symbol
from waferlab.firmware.quoting import Quoter
from waferlab.firmware.riscv.elf import Executable
from waferlab.firmware.sunway import calls
from waferlab.firmware.sunway.floorplan import MPE, Core, Floorplan


@dataclass(eq=False)
class Rank:
    """One copy of the program, on a core group of its own."""

    number: int
    backend: Backend  # of its chip
    floorplan: Floorplan  # likewise
    group: int
    status: int | None = None  # once it has exited. Its MPE then stays in that `ecall`

    @property
    def mpe(self) -> Core:
        return Core(self.group, MPE)

    @property
    def cores(self) -> list[Core]:
        return [core for core in self.floorplan.cores if core.group == self.group]

    def space(self, number: int = MPE) -> Space:
        return Space(self.backend, self.floorplan.arch, Core(self.group, number))


@dataclass(frozen=True)
class Launched:
    job: Job
    executable: Executable
    ranks: Sequence[Rank]

    def line(self, pc: int) -> SourceLine | None:
        """The user's line, with its text if the source can be read. Libraries have none.

        An instruction that has no such line borrows the last one before it in its function.
        """
        function = self.function(pc)
        for at in range(pc, (function.address if function else pc) - 1, -4):
            if (line := self.executable.lines.get(at)) and not line.file.startswith(self._ours):
                return self._quoter(line)
        return None

    def function(self, pc: int) -> Symbol | None:
        """The one that holds that instruction. `executable.functions` has its name."""
        functions = self.executable.functions
        return next((each for each in functions if 0 <= pc - each.address < each.size), None)

    @cached_property
    def _ours(self) -> tuple[str, ...]:
        firmware = Path(calls.__file__).parent
        folders = clang.home(), firmware / "include", firmware / "runtime"
        return tuple(f"{each}/" for folder in folders for each in (folder, folder.resolve()))

    @cached_property
    def _quoter(self) -> Quoter:
        return Quoter()
