"""The parts of a PE that its instructions and its memory-mapped registers act on."""

from collections.abc import Callable
from typing import NamedTuple

from waferlab.cosim.riscv.core import Trapped
from waferlab.cosim.wse.model.descriptors import Descriptors
from waferlab.cosim.wse.model.dsr import Settings
from waferlab.cosim.wse.model.filters import Filters
from waferlab.cosim.wse.model.host_port import HostPort
from waferlab.cosim.wse.model.memory import Memory
from waferlab.cosim.wse.model.queues import InputQueues, OutputQueues
from waferlab.cosim.wse.model.router import Router
from waferlab.cosim.wse.model.stopwatch import Stopwatch
from waferlab.cosim.wse.model.tasks import Tasks
from waferlab.cosim.wse.model.threads import Threads
from waferlab.cosim.wse.model.wavelet import Wavelet
from waferlab.firmware.floats import BF16, F16, FloatFormat
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.registers import RANDOM_SEED, Fault


class FaultRecord(NamedTuple):
    cause: int = Fault.NONE
    pc: int = 0
    detail: int = 0

    @classmethod
    def of(cls, trap: Trapped, pc: int) -> "FaultRecord":
        return cls(int(trap.cause), pc, trap.detail & 0xFFFF)


class TileState:
    """Everything but the core and its bus, which `Tile` adds."""

    def __init__(self, arch: Arch, x: int, y: int, edges: int, clock: Callable[[], int]) -> None:
        self.arch, self.x, self.y, self.clock = arch, x, y, clock
        self.memory = Memory(arch)
        self.router = Router(arch, x, y, edges)
        self.filters = Filters(arch)
        self.inputs, self.outputs = InputQueues(arch), OutputQueues(arch)
        self.tasks = Tasks(self.inputs, self.router.routes)
        self.descriptors = Descriptors(arch, self.memory, self.inputs, self.outputs, self.tasks)
        self.threads = Threads(arch, self.tasks, self.descriptors.dsrs)
        self.async_settings: Settings | None = None
        self.host_port = HostPort(arch, x, self.router)
        self.stopwatch = Stopwatch(lambda: self.clock())  # `clock` may be replaced
        self.fault = FaultRecord()
        self.halted = False
        self.random = RANDOM_SEED ^ (y << 16 | x)
        self.float_mode = self.length_mode = self.latched_cycle = self.instructions = 0
        self.stack_limit = 0

    @property
    def half(self) -> FloatFormat:
        return BF16 if self.float_mode or not self.arch.f16 else F16

    def event_counts(self) -> tuple[int, int, int]:
        """Those of `registers.UNTIMED_EVENTS`."""
        return self.instructions, self.threads.multiply_adds, self.router.hops

    def ramp_sources(self) -> list[list[Wavelet]]:
        """The queues that have a wavelet to send up the ramp."""
        queues = [each.wavelets for each in self.outputs.queues if each.wavelets]
        return queues + self.host_port.outgoing()
