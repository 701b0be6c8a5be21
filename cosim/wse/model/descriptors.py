"""The data structure registers, and the operands that they describe."""

from collections import defaultdict
from dataclasses import dataclass

from waferlab.cosim.riscv.core import Trapped
from waferlab.cosim.wse.model.memory import Memory
from waferlab.cosim.wse.model.operands import Destination, FabricIn, FabricOut, InMemory, Source
from waferlab.cosim.wse.model.queues import InputQueues, OutputQueue
from waferlab.cosim.wse.model.wavelet import Origin
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import NO_COLOR
from waferlab.firmware.wse.instructions import CHANNEL, Descriptor
from waferlab.firmware.wse.registers import Fault


@dataclass(slots=True)
class Dsr:
    kind: Descriptor = Descriptor.EMPTY
    base: int = 0
    extent: int = 0
    stride: int = 0


class Descriptors:
    """The three files, indexed by DSR number."""

    def __init__(
        self, arch: Arch, memory: Memory, inputs: InputQueues, outputs: list[OutputQueue]
    ) -> None:
        self._arch, self._memory, self._inputs, self._outputs = arch, memory, inputs, outputs
        self.dsrs: dict[int, Dsr] = defaultdict(Dsr)

    def source(self, number: int, size: int) -> Source:
        if self.dsrs[number].kind is not Descriptor.FABRIC_IN:
            return self._in_memory(number, size)
        color, queue = self._channel(number, len(self._arch.input_queues))
        actual = self._inputs.bound_color(queue) if color == NO_COLOR else color
        return FabricIn(self._inputs, self._program_color(number, actual), queue, size)

    def destination(self, number: int, size: int, origin: Origin) -> Destination:
        if self.dsrs[number].kind is not Descriptor.FABRIC_OUT:
            return self._in_memory(number, size)
        color, queue = self._channel(number, len(self._outputs))
        return FabricOut(self._outputs[queue], self._program_color(number, color), origin)

    def _in_memory(self, number: int, size: int) -> InMemory:
        dsr = self.dsrs[number]
        if dsr.kind is not Descriptor.MEMORY or dsr.base % 2:
            raise Trapped(Fault.BAD_DESCRIPTOR, number)
        return InMemory(self._memory, dsr.base, dsr.stride, size)

    def _channel(self, number: int, queues: int) -> tuple[int, int]:
        base = self.dsrs[number].base
        channel = CHANNEL.unpack(base)
        if base >> CHANNEL.width or channel.queue >= queues:
            raise Trapped(Fault.BAD_DESCRIPTOR, number)
        return channel.color, channel.queue

    def _program_color(self, number: int, color: int | None) -> int:
        if color is None or color >= self._arch.program_colors:
            raise Trapped(Fault.BAD_DESCRIPTOR, number)
        return color
