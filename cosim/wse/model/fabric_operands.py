"""Operands on the fabric: elements from wavelets, and wavelets from elements."""

from waferlab.cosim.wse.model.dsr import Options
from waferlab.cosim.wse.model.queues import InputQueues, OutputQueue
from waferlab.cosim.wse.model.wavelet import Origin, Wavelet
from waferlab.firmware.wse.fabric import CONTROL_PAYLOAD, TRANSFORM_BITS
from waferlab.firmware.wse.instructions import Wavelets

_TRANSFORM_KEEPS = (1 << TRANSFORM_BITS) - 1


class FabricIn:
    def __init__(
        self, inputs: InputQueues, color: int, queue: int, size: int, options: Options
    ) -> None:
        self.color, self.queue = color, queue
        self.wavelets = inputs.wavelets[color]
        self.packed = options.wavelets == Wavelets.PACKED
        self.half_read = False
        self.reads_control = True  # or else a control wavelet ends the thread
        self._inputs, self._mask = inputs, (1 << 8 * size) - 1
        self._transforms = options.wavelets == Wavelets.TRANSFORM

    def waits(self) -> bool:
        return not self.wavelets

    def limit(self, count: int) -> int:
        usable = len(self.wavelets)
        if not self.reads_control:
            usable = next((at for at, each in enumerate(self.wavelets) if each.control), usable)
        return min(count, 2 * usable - self.half_read if self.packed else usable)

    def read(self) -> int:
        if self.packed and not self.half_read:
            self.half_read = True
            return self.wavelets[0].payload & 0xFFFF
        wavelet = self.take()
        if self._transforms:
            return wavelet.control << 31 | wavelet.payload & _TRANSFORM_KEEPS
        return wavelet.payload >> 16 if self.packed else wavelet.payload & self._mask

    def take(self) -> Wavelet:
        self.half_read = False
        return self._inputs.pop(self.color)


class FabricOut:
    def __init__(
        self,
        output: OutputQueue,
        color: int,
        options: Options,
        index: int,
        task_mask: int,
        origin: Origin,
    ) -> None:
        self.output, self.queue, self.color = output, output.number, color
        self.packed = options.wavelets == Wavelets.PACKED
        self.low_half: int | None = None  # of a packed wavelet, while it waits for the high
        self._options, self._index, self._origin = options, index, origin
        self._task_mask = CONTROL_PAYLOAD.pack(task=task_mask)
        self._left, self._steps, self._endless = 0, False, False

    def begin(self, length: int, steps: bool, endless: bool) -> None:
        self._left, self._steps, self._endless = length, steps, endless

    def waits(self) -> bool:
        return not self.output.room(self.color)

    def limit(self, count: int) -> int:
        return min(count, self.output.room(self.color) << self.packed)

    def write(self, value: int) -> None:
        options, control = self._options, self._options.control
        self._left -= not self._endless
        if self.packed:
            if self.low_half is not None:
                value, self.low_half = value << 16 | self.low_half, None
            elif self._left and not self._steps:
                self.low_half = value
                return
        elif options.wavelets == Wavelets.SPARSE:
            index, self._index = self._index, self._index + 1 & 0xFFFF
            if not value:
                return
            value |= index << 16
        elif options.wavelets == Wavelets.TRANSFORM:
            if value >> 31:
                control, value = 1, value ^ self._task_mask
            value &= _TRANSFORM_KEEPS
        elif options.indexed:
            value = self._index << 16 | value & 0xFFFF
        advance = 0 if self._left else options.advance
        self.output.wavelets.append(Wavelet(value, self.color, control, self._origin, advance))
