"""Operands in a register or in memory. Every operand is a cursor over its elements.

`limit(count)` says how many of the next `count` elements may be done in one go, and traps if the
first has a bad address.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.riscv.core import Trapped
from waferlab.cosim.riscv.operations import signed
from waferlab.cosim.wse.model.dsr import Dsr
from waferlab.cosim.wse.model.memory import ADDRESS_MASK, Memory
from waferlab.firmware.wse.registers import Fault

_COUNT_MASK = 0xFFFF


@dataclass(slots=True)
class Scalar:
    """The same value for every element."""

    value: int

    def read(self) -> int:
        return self.value


class InMemory:
    """`address` is the next element's, and `pitch` the stride in bytes."""

    def __init__(self, memory: Memory, dsr: Dsr, size: int, index: int, *, written: bool) -> None:
        self.memory, self.size, self.written = memory, size, written
        self.base = dsr.base
        self.address = dsr.base + 2 * index * dsr.options.indexed & ADDRESS_MASK
        self.pitch: int = signed(dsr.stride * size, 16)
        self.to_count = list(dsr.to_count)
        self._loops, self._ring = list(dsr.loops), dsr.ring
        self._has_rows = bool(dsr.loops[0].turns_at)

    def limit(self, count: int) -> int:
        if self._ring:
            count = 1
        elif self._has_rows:
            count = min(count, self.to_count[0] or _COUNT_MASK + 1)
        legal, address, pitch = 0, self.address, self.pitch
        # A long stride may leap from one memory to the other, or wrap round.
        while legal < count and (bounds := self.memory.bounds(address, self.size, self.written)):
            legal += (bounds[pitch > 0] - address) // pitch + 1 if pitch else count
            address = self.address + legal * pitch & ADDRESS_MASK
        if not legal:
            raise Trapped(Fault.BAD_ADDRESS, address)
        return min(count, legal)

    def halfwords(self, count: int) -> NDArray[np.intp]:
        """Where the next elements lie in `Memory.halves`: a row for each."""
        first = (self.address + np.arange(count) * self.pitch & ADDRESS_MASK) // 2
        return first[:, np.newaxis] + np.arange(self.size // 2)

    def read(self) -> int:
        value = self.memory.read(self.address, self.size)
        self._skip(1)
        return value

    def write(self, value: int) -> None:
        self.memory.write(self.address, self.size, value)
        self._skip(1)

    def read_array(self, count: int) -> NDArray[np.uint32]:
        elements = self.memory.halves[self.halfwords(count)].view(f"<u{self.size}")
        self._skip(count)
        return elements.ravel().astype(np.uint32)

    def write_array(self, values: NDArray[np.uint32]) -> None:
        # Where addresses repeat numpy keeps the last value, as writing in order would.
        halves = values.astype(f"<u{self.size}").view("<u2")
        self.memory.halves[self.halfwords(len(values)).ravel()] = halves
        self._skip(len(values))

    def _skip(self, count: int) -> None:
        """Move past elements within `limit`, so that only the last can turn a loop."""
        move = count * self.pitch
        if self._has_rows and self._turns(0, count):
            level = 0
            while level + 1 < len(self._loops) and self._turns(level + 1, 1):
                level += 1
            move += self._loops[level].step * self.size - self.pitch
        self.address = self.address + move & ADDRESS_MASK
        if self._ring and self.address == self._ring.end:
            self.address = self._ring.start

    def _turns(self, level: int, count: int) -> bool:
        """Count in one loop, and say whether that turns it."""
        turns_at = self._loops[level].turns_at
        if not turns_at:
            return False
        left = self.to_count[level] - count & _COUNT_MASK
        self.to_count[level] = left or turns_at
        return not left
