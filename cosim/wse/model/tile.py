"""One PE: its parts, and the steps that it can take. Whoever drives it chooses their order."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from waferlab.cosim.riscv.core import SP, Core, Trapped
from waferlab.cosim.wse.model import instructions
from waferlab.cosim.wse.model.bus import Bus
from waferlab.cosim.wse.model.descriptors import Descriptors
from waferlab.cosim.wse.model.dsr import Settings
from waferlab.cosim.wse.model.filters import Filters
from waferlab.cosim.wse.model.host_port import HostPort
from waferlab.cosim.wse.model.memory import Memory
from waferlab.cosim.wse.model.queues import InputQueues, OutputQueues, Queues
from waferlab.cosim.wse.model.router import Router
from waferlab.cosim.wse.model.stopwatch import Stopwatch
from waferlab.cosim.wse.model.tasks import Tasks
from waferlab.cosim.wse.model.threads import Threads
from waferlab.cosim.wse.model.watcher import Watcher
from waferlab.cosim.wse.model.wavelet import Wavelet
from waferlab.firmware.floats import BF16, F16, FloatFormat
from waferlab.firmware.riscv.rv32 import REGISTERS
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import Opcode
from waferlab.firmware.wse.instructions import instruction_set
from waferlab.firmware.wse.registers import RANDOM_SEED, Fault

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
    filters: Filters
    inputs: InputQueues
    outputs: OutputQueues
    descriptors: Descriptors
    tasks: Tasks
    threads: Threads
    bus: Bus
    core: Core
    fault: FaultRecord
    random: int
    float_mode: int
    length_mode: int
    latched_cycle: int
    stopwatch: Stopwatch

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
        self.bus = Bus(self)
        self.host_port = HostPort(arch, x, self.bus, self.router)
        self.core = Core(self.bus, instruction_set(arch), partial(instructions.execute, self))
        self.core.write(SP, arch.sram_bytes)
        self.stopwatch = Stopwatch(lambda: self.clock())  # `clock` may be replaced
        self.fault = FaultRecord()
        self.halted = False
        self.watcher: Watcher | None = None
        self.random = RANDOM_SEED ^ (y << 16 | x)
        self.float_mode = self.length_mode = self.latched_cycle = self.instructions = 0

    @property
    def half(self) -> FloatFormat:
        return BF16 if self.float_mode else F16

    def watch(self, watcher: Watcher) -> None:
        self.watcher = self.tasks.watcher = self.threads.watcher = self.bus.watcher = watcher

    def event_counts(self) -> tuple[int, int, int]:
        """Those of `registers.UNTIMED_EVENTS`."""
        return self.instructions, self.threads.multiply_adds, self.router.hops

    def halt(self, fault: FaultRecord) -> None:
        if not self.halted:
            self.fault, self.halted = fault, True

    def ready_tasks(self) -> int:
        """The IDs that may be chosen if `hold` is low."""
        if self.halted or self.tasks.running:
            return 0
        return self.tasks.ready(self.threads.colors_read)

    def choose_task(self, task: int) -> None:
        if start := self.tasks.choose(task):
            self.core.write(A0, start.argument)
            self.core.pc = start.pc

    def can_execute(self) -> bool:
        return self.tasks.running and not self.halted and self.threads.main not in self.threads.live

    def execute(self) -> None:
        self.threads.newest = None
        if self.watcher:
            self.watcher.pc = self.core.pc
        self.core.step()
        self.instructions += 1

    def obey(self, color: int) -> None:
        if self.router.obey(color) is Opcode.TEARDOWN:
            self.tasks.notify_teardown()

    def complete_flush(self, queues: Queues, drained: int) -> None:
        queues.flushing &= ~drained
        queues.flushed |= drained
        self.tasks.notify_teardown()

    def goes_to_host_port(self, color: int) -> bool:
        return color >= self.arch.program_colors or bool(self.router.stream_out >> color & 1)

    def ramp_accepts(self, color: int) -> bool:
        if self.goes_to_host_port(color):
            return self.host_port.accepts(color)
        return self.engine_accepts(color)

    def engine_accepts(self, color: int) -> bool:
        return self.inputs.has_room(color) or self.filters.discards_any(color)

    def deliver(self, wavelet: Wavelet) -> None:
        """Take a wavelet that comes down the ramp."""
        if self.goes_to_host_port(wavelet.color):
            self.host_port.take(wavelet)
        elif self.filters.apply(wavelet):
            self.inputs.push(wavelet)

    def ramp_sources(self) -> list[list[Wavelet]]:
        """The queues that have a wavelet to send up the ramp."""
        queues = [each.wavelets for each in self.outputs.queues if each.wavelets]
        return queues + self.host_port.outgoing()
