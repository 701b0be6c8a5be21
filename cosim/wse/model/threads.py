"""Tensor instructions under way: the main thread and the microthreads."""

from typing import NamedTuple

from waferlab.cosim.riscv.core import Trapped
from waferlab.cosim.wse.model.datapath import Computation
from waferlab.cosim.wse.model.operands import FabricIn, FabricOut, InMemory
from waferlab.cosim.wse.model.tasks import Tasks
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.instructions import AUTO_THREAD
from waferlab.firmware.wse.registers import NO_TASK, Fault


class AsyncSettings(NamedTuple):
    """What `t.async` says."""

    thread: int = AUTO_THREAD
    activate: int = NO_TASK
    unblock: int = NO_TASK


class Thread:
    def __init__(
        self, pc: int, computation: Computation, length: int, settings: AsyncSettings | None
    ) -> None:
        self.pc, self.computation, self.left, self.settings = pc, computation, length, settings
        dest, sources = computation.dest, (computation.src0, computation.src1)
        self.inputs = [source for source in sources if isinstance(source, FabricIn)]
        self.output = dest if isinstance(dest, FabricOut) else None
        # In the order in which they name the default microthread.
        self.on_fabric: list[FabricIn | FabricOut] = [self.output] if self.output else []
        self.on_fabric += self.inputs
        self.in_memory = [each for each in (*sources, dest) if isinstance(each, InMemory)]

    def available(self) -> int:
        """How many elements the queues allow to start."""
        count = self.left
        for operand in self.on_fabric:
            count = min(count, operand.available())
        return count

    def can_run(self) -> bool:
        return self.left == 0 or self.available() > 0

    def legal(self, count: int) -> int:
        """How many of `count` elements precede one with a bad address. Traps if the first has."""
        for operand in self.in_memory if count else ():
            count = operand.legal(count, writing=operand is self.computation.dest)
            if count == 0:
                raise Trapped(Fault.BAD_ADDRESS, operand.address)
        return count


class Threads:
    def __init__(self, arch: Arch, tasks: Tasks) -> None:
        self._arch, self._tasks = arch, tasks
        self.main = arch.main_thread
        self.live: dict[int, Thread] = {}
        self.colors_read = 0
        # The thread that the last instruction started, until its first beat.
        self.newest: int | None = None

    def start(self, thread: Thread) -> None:
        number = self._number_for(thread)
        colors = self.colors_read
        for source in thread.inputs:
            if colors >> source.color & 1:
                raise Trapped(Fault.COLOR_IN_USE, source.color)
            colors |= 1 << source.color
        if thread.output:
            for other in self.live.values():
                if other.output and other.output.queue == thread.output.queue:
                    raise Trapped(Fault.QUEUE_IN_USE, thread.output.queue)
        self.live[number], self.colors_read, self.newest = thread, colors, number

    def beat(self, number: int, count: int) -> list[int]:
        """Do `count` elements that are available and legal, and return their results."""
        thread = self.live[number]
        results = thread.computation.run(count)
        thread.left -= count
        if number == self.newest:
            self.newest = None
        if thread.left == 0:
            self._finish(self.live.pop(number))
        return results

    def _number_for(self, thread: Thread) -> int:
        if thread.settings is None:
            return self.main
        if not thread.on_fabric:
            raise Trapped(Fault.BAD_THREAD)
        named = thread.settings.thread
        number = thread.on_fabric[0].queue if named == AUTO_THREAD else named
        if number >= self._arch.microthreads:
            raise Trapped(Fault.BAD_THREAD)
        if number in self.live:
            raise Trapped(Fault.THREAD_IN_USE, number)
        return number

    def _finish(self, thread: Thread) -> None:
        for source in thread.inputs:
            self.colors_read ^= 1 << source.color
        if thread.settings and thread.settings.activate != NO_TASK:
            self._tasks.activate(thread.settings.activate)
        if thread.settings and thread.settings.unblock != NO_TASK:
            self._tasks.unblock(thread.settings.unblock)
