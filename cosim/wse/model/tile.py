"""One PE: its parts, and the steps that it can take. Whoever drives it chooses their order."""

from collections.abc import Callable

from waferlab.cosim.riscv.core import Core, Fields
from waferlab.cosim.wse.model import instructions
from waferlab.cosim.wse.model.bus import Bus
from waferlab.cosim.wse.model.monitor import TileMonitor
from waferlab.cosim.wse.model.queues import Queues
from waferlab.cosim.wse.model.state import FaultRecord, TileState
from waferlab.cosim.wse.model.wavelet import Wavelet
from waferlab.firmware.riscv.isa import Instruction
from waferlab.firmware.riscv.rv32 import REGISTERS
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.core import core_config
from waferlab.firmware.wse.fabric import Opcode

A0 = REGISTERS["a0"]


class Tile(TileState):
    """A step that is at fault raises `Trapped` and changes nothing; the driver calls `halt`."""

    def __init__(self, arch: Arch, x: int, y: int, edges: int, clock: Callable[[], int]) -> None:
        super().__init__(arch, x, y, edges, clock)
        self.bus = Bus(self, lambda: self.core.pc)
        self.core: Core = Core(core_config(arch), self.bus, self._execute_extension)
        self.monitor: TileMonitor | None = None

    def attach(self, monitor: TileMonitor) -> None:
        self.monitor = self.threads.monitor = self.bus.monitor = monitor
        self.tasks.on_merge = monitor.merged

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
            self.core.start(start.pc, start.argument)

    def can_execute(self) -> bool:
        return self.tasks.running and not self.halted and self.threads.main not in self.threads.live

    def execute(self) -> None:
        self.threads.newest = None
        if self.monitor:
            self.monitor.pc = self.core.pc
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

    def transfer_for_host(self) -> None:
        """Make the host port's next access."""
        address, size, value = self.host_port.transfers.popleft()
        if value is None:
            self.host_port.answer(self.bus.read(address, size) or 0)
        else:
            self.bus.write(address, size, value, by_host=True)

    def _execute_extension(self, instruction: Instruction, fields: Fields) -> None:
        instructions.execute(self, self.core, instruction, fields)
