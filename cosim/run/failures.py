"""The ways in which a run fails, on any machine."""

from enum import IntEnum

from waferlab.firmware.errors import RunError
from waferlab.firmware.image import SourceLine


class Mismatch(RunError):
    """The RTL did something that the model does not allow.

    `origin` is the (x, y, pc) of the instruction to look at, which for a wavelet is its sender's.
    Whoever has the Program fills in `source`.
    """

    def __init__(
        self,
        cycle: int,
        pe: tuple[int, int],
        what: str,
        expected: str,
        actual: str,
        origin: tuple[int, int, int] | None,
    ) -> None:
        super().__init__(cycle, pe, what, expected, actual, origin)
        self.cycle, self.pe, self.origin = cycle, pe, origin
        self.what, self.expected, self.actual = what, expected, actual
        self.source: SourceLine | None = None

    def __str__(self) -> str:
        lines = [
            f"lockstep mismatch in cycle {self.cycle} at PE {self.pe}: {self.what}",
            f"  expected {self.expected}",
            f"  actual   {self.actual}",
        ]
        if self.origin:
            x, y, pc = self.origin
            lines.append(f"  from PE {(x, y)} at {self.source or f'pc {pc:#06x}'}")
        return "\n".join(lines)


class Stalled(RunError):
    """Every PE is asleep while the host still waits."""


class Faulted(RunError):
    """A PE halted. `pe`, `cause` and `detail` are those of the first in reading order."""

    def __init__(self, message: str, pe: tuple[int, int], cause: IntEnum, detail: int) -> None:
        super().__init__(message, pe, cause, detail)
        self.pe, self.cause, self.detail = pe, cause, detail

    def __str__(self) -> str:
        return str(self.args[0])


class CycleLimit(RunError):
    """The program was still running after the most cycles allowed."""


class Endless(CycleLimit):
    """The program would still be running at any limit."""


class Race(RunError):
    """What the host was given depends on timing."""
