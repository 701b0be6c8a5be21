"""A thread's operands. Each is a cursor that gives or takes elements in order."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.wse.model.memory import ADDRESS_MASK, Memory
from waferlab.cosim.wse.model.queues import InputQueues, OutputQueue
from waferlab.cosim.wse.model.wavelet import Origin, Wavelet


@dataclass(slots=True)
class Scalar:
    """The same value for every element."""

    value: int

    def read(self) -> int:
        return self.value


@dataclass(slots=True)
class InMemory:
    memory: Memory
    address: int  # of the next element
    stride: int
    size: int

    def legal(self, count: int, *, writing: bool) -> int:
        """How many of the next `count` elements come before the first bad address."""
        low, high = self.memory.code_end if writing else 0, self.memory.size - self.size
        if not low <= self.address <= high:
            return 0
        # No stride is long enough to step over the registers and wrap round into SRAM.
        step = self.stride * self.size
        if step == 0:
            return count
        return min(count, ((high if step > 0 else low) - self.address) // step + 1)

    def halfwords(self, count: int) -> NDArray[np.intp]:
        """Where the next elements lie in `Memory.halves`: a row for each."""
        halves = self.size // 2
        first = self.address // 2 + np.arange(count) * (self.stride * halves)
        return first[:, np.newaxis] + np.arange(halves)

    def skip(self, count: int) -> None:
        self.address = self.address + count * self.stride * self.size & ADDRESS_MASK

    def read(self) -> int:
        value = self.memory.read(self.address, self.size)
        self.skip(1)
        return value

    def write(self, value: int) -> None:
        self.memory.write(self.address, self.size, value)
        self.skip(1)

    def read_array(self, count: int) -> NDArray[np.uint32]:
        elements = self.memory.halves[self.halfwords(count)].view(f"<u{self.size}")
        self.skip(count)
        return elements.ravel().astype(np.uint32)

    def write_array(self, values: NDArray[np.uint32]) -> None:
        # Where addresses repeat numpy keeps the last value, as writing in order would.
        halves = values.astype(f"<u{self.size}").view("<u2")
        self.memory.halves[self.halfwords(len(values)).ravel()] = halves
        self.skip(len(values))


@dataclass(slots=True)
class FabricIn:
    inputs: InputQueues
    color: int
    queue: int
    size: int

    def available(self) -> int:
        return len(self.inputs.wavelets[self.color])

    def read(self) -> int:
        return self.inputs.pop(self.color).payload & (1 << 8 * self.size) - 1


@dataclass(slots=True)
class FabricOut:
    output: OutputQueue
    color: int
    origin: Origin

    @property
    def queue(self) -> int:
        return self.output.number

    def available(self) -> int:
        return self.output.room(self.color)

    def write(self, value: int) -> None:
        self.output.wavelets.append(Wavelet(value, self.color, 0, self.origin))


Source = Scalar | InMemory | FabricIn
Destination = InMemory | FabricOut
