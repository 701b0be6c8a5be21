"""The DSR files and the FIFOs, and the operands that they describe."""

from collections import defaultdict

from waferlab.cosim.riscv.core import Trapped
from waferlab.cosim.wse.model.datapath import Destination, Source
from waferlab.cosim.wse.model.dsr import Dsr
from waferlab.cosim.wse.model.fabric_operands import FabricIn, FabricOut
from waferlab.cosim.wse.model.fifos import Fifo, InFifo
from waferlab.cosim.wse.model.memory import Memory
from waferlab.cosim.wse.model.operands import InMemory
from waferlab.cosim.wse.model.queues import InputQueues, OutputQueues
from waferlab.cosim.wse.model.tasks import Tasks
from waferlab.cosim.wse.model.wavelet import Origin
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import NO_COLOR
from waferlab.firmware.wse.instructions import CHANNEL, Descriptor, Wavelets
from waferlab.firmware.wse.registers import Fault

_ELEMENT_SIZES: dict[int, tuple[int, ...]] = {
    Wavelets.PLAIN: (2, 4),
    Wavelets.PACKED: (2,),
    Wavelets.SPARSE: (2,),
    Wavelets.TRANSFORM: (4,),
}


def refuse(number: int, *malformed: object) -> None:
    """Blame a DSR if any of these holds."""
    if any(malformed):
        raise Trapped(Fault.BAD_DESCRIPTOR, number)


class Descriptors:
    """The three files, indexed by DSR number. Making an operand changes nothing."""

    def __init__(
        self, arch: Arch, memory: Memory, inputs: InputQueues, outputs: OutputQueues, tasks: Tasks
    ) -> None:
        self._arch, self._memory, self._tasks = arch, memory, tasks
        self._inputs, self._outputs = inputs, outputs
        self.dsrs: dict[int, Dsr] = defaultdict(Dsr)
        self.fifos = [Fifo(number) for number in range(arch.fifos)]
        self.index = self.transform_mask = 0

    def source(self, number: int, size: int) -> Source:
        dsr = self.dsrs[number]
        if dsr.kind is not Descriptor.FABRIC_IN:
            return self._stored(number, size, written=False)
        color, queue = self._channel(number, size, self._inputs.colors)
        refuse(number, dsr.options.wavelets == Wavelets.SPARSE)
        return FabricIn(self._inputs, color, queue, size, dsr.options)

    def destination(self, number: int, size: int, origin: Origin) -> Destination:
        dsr = self.dsrs[number]
        if dsr.kind is not Descriptor.FABRIC_OUT:
            return self._stored(number, size, written=True)
        color, queue = self._channel(number, size, self._outputs.colors)
        options, wavelets = dsr.options, dsr.options.wavelets
        refuse(
            number,
            options.indexed and wavelets in (Wavelets.PACKED, Wavelets.TRANSFORM),
            options.advance and options.control,
            options.advance and wavelets in (Wavelets.SPARSE, Wavelets.TRANSFORM),
        )
        output = self._outputs.queues[queue]
        return FabricOut(output, color, options, self.index, self.transform_mask, origin)

    def _stored(self, number: int, size: int, *, written: bool) -> InMemory | InFifo:
        dsr = self.dsrs[number]
        if dsr.kind is not Descriptor.FIFO:
            refuse(number, dsr.kind is not Descriptor.MEMORY, dsr.base % 2)
            return InMemory(self._memory, dsr, size, self.index, written=written)
        refuse(number, dsr.base >= len(self.fifos))
        operand = InFifo(self._memory, self._tasks, self.fifos[dsr.base], size, written=written)
        refuse(number, operand.fifo.size % size, operand.end.offset % size)
        return operand

    def _channel(self, number: int, size: int, bound: list[int | None]) -> tuple[int, int]:
        dsr = self.dsrs[number]
        color, queue = CHANNEL.unpack(dsr.base)
        suits = size in _ELEMENT_SIZES[dsr.options.wavelets]
        refuse(number, dsr.base >> CHANNEL.width, queue >= len(bound), not suits)
        if color == NO_COLOR:
            color = bound[queue]
        refuse(number, color is None or color >= self._arch.program_colors)
        return color, queue
