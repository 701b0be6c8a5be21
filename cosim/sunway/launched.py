"""What the reports and the recordings are told of a launch."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from pathlib import Path

from waferlab.cosim.sunway.backend import Backend
from waferlab.cosim.sunway.job import Job
from waferlab.cosim.sunway.space import Space
from waferlab.cosim.toolchain import clang
from waferlab.firmware.image import SourceLine, Symbol
from waferlab.firmware.quoting import Quoter
from waferlab.firmware.riscv.dwarf import LazyLines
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

        Code that is inlined from a library's header has the line of the call. An instruction that
        has no line at all borrows the last one before it in its function.
        """
        return next(self.lines(pc), None)

    def lines(self, pc: int) -> Iterator[SourceLine]:
        """That line, and then the user's calls that were inlined to put the instruction there."""
        function = self.function(pc)
        for at in range(pc, (function.address if function else pc) - 1, -4):
            if at in self.executable.lines:
                return map(self._quoter, filter(self._is_users, self._origins(at)))
        return iter(())

    def function(self, pc: int) -> Symbol | None:
        """The one that holds that instruction. `executable.functions` has its name."""
        index = bisect_right(self._functions, pc, key=lambda each: each.address)
        if not index or pc >= self.executable.code_end:
            return None
        found = self._functions[index - 1]  # one in assembly may have no size
        return found if pc < found.address + found.size or not found.size else None

    def _origins(self, pc: int) -> Iterator[SourceLine]:
        yield (lines := self.executable.lines)[pc]
        if isinstance(lines, LazyLines):
            yield from lines.inlined_at(pc)

    def _is_users(self, line: SourceLine) -> bool:
        return not line.file.startswith(self._ours)

    @cached_property
    def _functions(self) -> list[Symbol]:
        return sorted(self.executable.functions, key=astuple)

    @cached_property
    def _ours(self) -> tuple[str, ...]:
        firmware = Path(calls.__file__).parent
        folders = clang.home(), firmware / "include", firmware / "runtime"
        return tuple(f"{each}/" for folder in folders for each in (folder, folder.resolve()))

    @cached_property
    def _quoter(self) -> Quoter:
        return Quoter()
