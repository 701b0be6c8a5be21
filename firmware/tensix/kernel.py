"""A kernel of `waferlab run` for the Tensix machine. A kernel file finds what it needs here."""

from dataclasses import dataclass
from typing import Protocol

from waferlab.firmware import kernel
from waferlab.firmware.grid import PE
from waferlab.firmware.kernel import Arrays, Expected, Input, Setting, Work, one_of, positive
from waferlab.firmware.tensix.arch import WORMHOLE, Arch
from waferlab.firmware.tensix.buffers import Buffer
from waferlab.firmware.tensix.commands import FACE_SIDE
from waferlab.firmware.tensix.floorplan import Floorplan
from waferlab.firmware.tensix.program import Program

__all__ = [
    "FIDELITIES",
    "Arrays",
    "Expected",
    "Input",
    "Job",
    "Kernel",
    "Runner",
    "Setting",
    "Work",
    "one_of",
    "positive",
]

FIDELITIES = {"lofi": 1, "hifi2": 2, "hifi3": 3, "hifi4": 4}  # and their phases


@dataclass(frozen=True)
class Job(kernel.Job[Arch]):
    """One run of a kernel: its mesh, chip, settings and inputs."""

    arch: Arch = WORMHOLE

    def __post_init__(self) -> None:
        Floorplan(self.arch, self.width, self.height)  # refuses too large a mesh

    @property
    def floorplan(self) -> Floorplan:
        return Floorplan(self.arch, self.width, self.height)

    @property
    def workers(self) -> list[PE]:
        return list(self.floorplan.workers)


class Runner(Protocol):
    """What a kernel may ask of a device."""

    def write(self, buffer: Buffer, data: bytes) -> None: ...

    def read(self, buffer: Buffer) -> bytes: ...

    def launch(self, program: Program, *, l1_end: int | None = None) -> int | None: ...


class Kernel(kernel.Kernel[Job, Program, Runner]):
    """What a kernel file assigns to `KERNEL`. Its `Work` names a fidelity, `add` or `vector`."""

    preset_type = Arch
    program_type = Program
    job_type = Job

    def operation_widths(self, job: Job) -> dict[str, float]:
        results = job.arch.matrix_rows * FACE_SIDE
        products = {name: results * FACE_SIDE / phases for name, phases in FIDELITIES.items()}
        return products | {"add": results, "vector": job.arch.vector_lanes}
