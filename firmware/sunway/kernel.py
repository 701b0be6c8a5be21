"""A kernel of `waferlab run` for the Sunway machine. A kernel file finds what it needs here."""

from dataclasses import dataclass
from typing import Protocol

from waferlab.firmware import kernel
from waferlab.firmware.kernel import Arrays, Expected, Input, Setting, Work, one_of, positive
from waferlab.firmware.sunway.arch import LANES, SW26010, Arch
from waferlab.firmware.sunway.floorplan import Floorplan
from waferlab.firmware.sunway.program import Program

__all__ = [
    "Arrays",
    "Expected",
    "Input",
    "Job",
    "Kernel",
    "Program",
    "Runner",
    "Setting",
    "Work",
    "one_of",
    "positive",
]


@dataclass(frozen=True)
class Job(kernel.Job[Arch]):
    """One run of a kernel, on one core group."""

    arch: Arch = SW26010

    def __post_init__(self) -> None:
        Floorplan(self.arch, self.width, self.height)  # refuses too large a mesh

    @property
    def floorplan(self) -> Floorplan:
        return Floorplan(self.arch, self.width, self.height)


class Runner(Protocol):
    """What a kernel may ask of a device. A symbol is a global variable in main memory."""

    def write(self, symbol: str, data: bytes) -> None: ...

    def read(self, symbol: str, size: int | None = None) -> bytes: ...

    def launch(self) -> int | None: ...


class Kernel(kernel.Kernel[Job, Program, Runner]):
    """What a kernel file assigns to `KERNEL`. Its `Work` names the operation `fma`."""

    preset_type = Arch
    program_type = Program
    job_type = Job

    def operation_widths(self, job: Job) -> dict[str, float]:
        return {"fma": LANES}
