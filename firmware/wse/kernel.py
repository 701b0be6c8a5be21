"""A kernel for the WSE. A kernel file finds all that it needs here."""

from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import ArrayLike, DTypeLike, NDArray

from waferlab.firmware import kernel
from waferlab.firmware.grid import Where
from waferlab.firmware.kernel import (
    Arrays,
    Expected,
    Input,
    Setting,
    StandIn,
    Work,
    one_of,
    positive,
)
from waferlab.firmware.wse.arch import WSE2, Arch
from waferlab.firmware.wse.operations import TENSOR_OPERATIONS
from waferlab.firmware.wse.program import Program

__all__ = [
    "Arrays",
    "Expected",
    "Input",
    "Job",
    "Kernel",
    "Runner",
    "Setting",
    "StandIn",
    "Work",
    "one_of",
    "positive",
]


@dataclass(frozen=True)
class Job(kernel.Job[Arch]):
    """One run of a kernel: its mesh, tile, settings and inputs."""

    arch: Arch = WSE2


class Runner(Protocol):
    """What a kernel may ask of a `waferlab.cosim.Device`."""

    def write(self, symbol: str, array: ArrayLike, where: Where = None) -> None: ...

    def read(
        self, symbol: str, dtype: DTypeLike, count: int | None = None, where: Where = None
    ) -> NDArray[Any]: ...

    def launch(self, function: str, where: Where = None, wait: bool = True) -> int | None: ...

    def wait(self) -> int | None: ...

    def send(self, color: int, array: ArrayLike, where: Where = None) -> None: ...

    def receive(
        self, color: int, dtype: DTypeLike, count: int, where: Where = None
    ) -> NDArray[Any]: ...


class Kernel(kernel.Kernel[Job, Program, Runner]):
    """What a kernel file assigns to `KERNEL`. Its `Work` names a tensor operation."""

    preset_type = Arch
    program_type = Program
    job_type = Job

    def operation_widths(self, job: Job) -> dict[str, int]:
        return {operation.name: operation.width(job.arch) for operation in TENSOR_OPERATIONS}
