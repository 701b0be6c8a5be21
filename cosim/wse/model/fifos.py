"""FIFOs in memory, and the operands that read and write them."""

from dataclasses import dataclass
from typing import NamedTuple

from waferlab.cosim.riscv.core import Trapped
from waferlab.cosim.wse.model.memory import ADDRESS_MASK, Memory
from waferlab.cosim.wse.model.tasks import Tasks
from waferlab.firmware.wse.instructions import OnMiss
from waferlab.firmware.wse.registers import NO_TASK, Fault

FIFO_DETAIL = 16  # added to a FIFO's number in the detail of QUEUE_IN_USE


class FifoMode(NamedTuple):
    """What `fifo.mode` says."""

    empty: int = OnMiss.DEFAULT
    full: int = OnMiss.DEFAULT
    on_push: int = NO_TASK
    on_pop: int = NO_TASK


@dataclass(slots=True)
class End:
    """The reading or the writing end of a FIFO."""

    available: int  # bytes: those held, or the room
    offset: int = 0
    missed: bool = False  # starved, or jammed
    element_size: int = 0  # of its latest user


class Fifo:
    def __init__(self, number: int, start: int = 0, size: int = 0) -> None:
        self.number, self.start, self.size = number, start, size
        self.reading, self.writing = End(0), End(size)
        self.mode = FifoMode()


class InFifo:
    def __init__(
        self, memory: Memory, tasks: Tasks, fifo: Fifo, size: int, *, written: bool
    ) -> None:
        self._memory, self._tasks = memory, tasks
        self.fifo, self.size, self.written = fifo, size, written
        ends = fifo.reading, fifo.writing
        self.end, self._far_end = ends[written], ends[not written]
        self.default_action = OnMiss.WAIT

    @property
    def address(self) -> int:
        return self.fifo.start + self.end.offset & ADDRESS_MASK

    @property
    def action(self) -> int:
        mode = self.fifo.mode
        return (mode.full if self.written else mode.empty) or self.default_action

    def lacks(self) -> bool:
        return self.end.available < self.size

    def waits(self) -> bool:
        return self.end.missed and self.lacks() and self.action == OnMiss.WAIT

    def limit(self, count: int) -> int:
        if not self._memory.bounds(self.address, self.size, self.written):
            raise Trapped(Fault.BAD_ADDRESS, self.address)
        return 1

    def read(self) -> int:
        value = self._memory.read(self.address, self.size)
        self._move(self.fifo.mode.on_pop)
        return value

    def write(self, value: int) -> None:
        self._memory.write(self.address, self.size, value)
        self._move(self.fifo.mode.on_push)

    def _move(self, task: int) -> None:
        end, far = self.end, self._far_end
        end.offset = (end.offset + self.size) % self.fifo.size
        end.available -= self.size
        far.available += self.size
        if far.missed and far.available >= far.element_size:
            far.missed = False
            self._tasks.notify(activate=task)
