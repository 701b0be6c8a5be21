"""One PE: its parts, and the steps that it can take. Whoever drives it chooses their order."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from waferlab.cosim.riscv.core import SP, Core, Trapped
from waferlab.cosim.wse.model import instructions
from waferlab.cosim.wse.model.bus import Bus
from waferlab.cosim.wse.model.descriptors import Descriptors
from waferlab.cosim.wse.model.host_port import HostPort
from waferlab.cosim.wse.model.memory import Memory
from waferlab.cosim.wse.model.queues import InputQueues, OutputQueue
from waferlab.cosim.wse.model.router import Router
from waferlab.cosim.wse.model.tasks import Tasks
from waferlab.cosim.wse.model.threads import AsyncSettings, Threads
from waferlab.cosim.wse.model.wavelet import Wavelet
from waferlab.firmware.riscv.rv32 import REGISTERS
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.instructions import instruction_set
from waferlab.firmware.wse.registers import Fault

A0 = REGISTERS["a0"]


class FaultRecord(NamedTuple):
    cause: int = Fault.NONE
    pc: int = 0
    detail: int = 0

    @classmethod
    def of(cls, trap: Trapped, pc: int) -> "FaultRecord":
        return cls(int(trap.cause), pc, trap.detail & 0xFFFF)


class Tile:
    """A step that is at fault raises `Trapped` and changes nothing; the driver calls `halt`."""

    x: int
    y: int
    clock: Callable[[], int]
    memory: Memory
    router: Router
    inputs: InputQueues
    tasks: Tasks
    threads: Threads
    bus: Bus
    core: Core
    fault: FaultRecord

    def __init__(self, arch: Arch, x: int, y: int, edges: int, clock: Callable[[], int]) -> None:
        self.arch, self.x, self.y, self.clock = arch, x, y, clock
        self.memory = Memory(arch)
        self.router = Router(arch, edges)
        self.inputs = InputQueues(arch)
        self.outputs = [OutputQueue(*each) for each in enumerate(arch.output_queues)]
        self.tasks = Tasks(self.inputs)
        self.descriptors = Descriptors(arch, self.memory, self.inputs, self.outputs)
        self.threads = Threads(arch, self.tasks)
        self.async_settings: AsyncSettings | None = None
        self.bus = Bus(self)
        self.host_port = HostPort(arch, x, self.bus, self.router)
        self.core = Core(self.bus, instruction_set(arch), partial(instructions.execute, self))
        self.core.write(SP, arch.sram_bytes)
        self.fault = FaultRecord()
        self.halted = False

    def halt(self, fault: FaultRecord) -> None:
        if not self.halted:
            self.fault, self.halted = fault, True

    def ready_tasks(self) -> int:
        """The tasks that may start if `hold` is low."""
        if self.halted or self.tasks.running:
            return 0
        return self.tasks.ready(self.threads.colors_read)

    def start_task(self, task: int) -> None:
        self.core.write(A0, self.tasks.start(task))
        self.core.pc = self.tasks.entry_point(task)

    def can_execute(self) -> bool:
        return self.tasks.running and not self.halted and self.threads.main not in self.threads.live

    def execute(self) -> None:
        self.threads.newest = None
        self.core.step()

    def goes_to_host_port(self, color: int) -> bool:
        return color >= self.arch.program_colors or bool(self.router.stream_out >> color & 1)

    def ramp_accepts(self, color: int) -> bool:
        if self.goes_to_host_port(color):
            return self.host_port.accepts(color)
        return self.inputs.has_room(color)

    def deliver(self, wavelet: Wavelet) -> None:
        """Take a wavelet that comes down the ramp."""
        if self.goes_to_host_port(wavelet.color):
            self.host_port.take(wavelet)
        else:
            self.inputs.push(wavelet)

    def ramp_sources(self) -> list[list[Wavelet]]:
        """The queues that have a wavelet to send up the ramp."""
        return [each.wavelets for each in self.outputs if each.wavelets] + self.host_port.outgoing()
