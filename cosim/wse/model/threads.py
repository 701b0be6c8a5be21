"""The main thread and the microthreads: how they start, do a beat and end."""

from waferlab.cosim.riscv.core import Trapped
from waferlab.cosim.wse.model.dsr import Dsr, Settings
from waferlab.cosim.wse.model.fifos import FIFO_DETAIL, End
from waferlab.cosim.wse.model.monitor import TileMonitor
from waferlab.cosim.wse.model.operands import InMemory
from waferlab.cosim.wse.model.tasks import Tasks
from waferlab.cosim.wse.model.thread import Beat, Thread
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.instructions import AUTO_THREAD, OnControl
from waferlab.firmware.wse.registers import Fault


class Threads:
    def __init__(self, arch: Arch, tasks: Tasks, dsrs: dict[int, Dsr]) -> None:
        self._arch, self._tasks, self._dsrs = arch, tasks, dsrs
        self.main = arch.main_thread
        self.live: dict[int, Thread] = {}
        self.latest: dict[int, Thread] = {}  # live or not
        self.monitor: TileMonitor | None = None
        self.colors_read = 0
        self.blocked = 0  # a set of microthreads
        self.main_priority = 0
        # The thread that the last instruction started, until its first beat.
        self.newest: int | None = None
        self.undone = self.stopped = self.multiply_adds = 0

    def start(self, thread: Thread) -> None:
        number = self._number_for(thread)
        colors = self.colors_read
        for source in thread.inputs:
            if colors >> source.color & 1:
                raise Trapped(Fault.COLOR_IN_USE, source.color)
            colors |= 1 << source.color
        for operand in thread.fifos:
            self.check_unused(operand.fifo.number, operand.end)
        if thread.output:
            for other in self.live.values():
                if other.output and other.output.queue == thread.output.queue:
                    raise Trapped(Fault.QUEUE_IN_USE, thread.output.queue)
        for operand in thread.fifos:
            operand.end.element_size = operand.size
        self.live[number] = self.latest[number] = thread
        self.colors_read, self.newest = colors, number

    def check_unused(self, fifo: int, end: End) -> None:
        if any(operand.end is end for thread in self.live.values() for operand in thread.fifos):
            raise Trapped(Fault.QUEUE_IN_USE, FIFO_DETAIL + fifo)

    def is_blocked(self, number: int) -> bool:
        return bool(self.blocked >> number & 1 and self.live[number].left)

    def waits(self, number: int) -> bool:
        """Whether a live thread can take no step."""
        return self.is_blocked(number) or self.live[number].waits()

    def beat(self, number: int, beat: Beat) -> list[int]:
        """Do what the thread has planned, or fewer elements, and return their results."""
        thread, results = self.live[number], []
        if number == self.newest:
            self.newest = None
        if self.monitor:
            self.monitor.before_beat(thread, beat.elements)
        if beat.elements:
            results = thread.computation.run(beat.elements)
            thread.left -= 0 if thread.endless else beat.elements
            self.multiply_adds += beat.elements * thread.computation.operation.multiply_adds
            if thread.left and not thread.steps:
                return results
        elif beat.missed:
            beat.missed.end.missed = True
            if not beat.stops:
                return results
        elif beat.discarded:
            beat.discarded.take()
            return results
        elif beat.interrupted and not (thread.settings and thread.settings.keep_control):
            beat.interrupted.take()
        self._finish(self.live.pop(number), beat)
        return results

    def _number_for(self, thread: Thread) -> int:
        if thread.settings is None:
            return self.main
        number = thread.settings.thread
        if number == AUTO_THREAD and thread.on_fabric:
            number = thread.on_fabric[0].queue
        if number >= self._arch.microthreads or not (thread.on_fabric or thread.fifos):
            raise Trapped(Fault.BAD_THREAD)
        if number in self.live:
            raise Trapped(Fault.THREAD_IN_USE, number)
        return number

    def _finish(self, thread: Thread, last: Beat) -> None:
        for source in thread.inputs:
            self.colors_read ^= 1 << source.color
            if source.half_read:
                source.take()
        for number, operand, steps in thread.write_backs:
            dsr = self._dsrs[number]
            if steps:
                dsr.extent = thread.left
            if isinstance(operand, InMemory):
                dsr.base, dsr.to_count = operand.address, operand.to_count
        if thread.settings:
            self._notify(thread.settings, last)
        else:
            self.undone = thread.left
            self.stopped = int(last.stops or (thread.steps and not last.elements))

    def _notify(self, settings: Settings, last: Beat) -> None:
        if not last.interrupted:
            self._tasks.notify(settings.activate, settings.unblock)
        elif settings.on_control == OnControl.ACTIVATE:
            self._tasks.notify(activate=settings.control_task)
        elif settings.on_control == OnControl.UNBLOCK:
            self._tasks.notify(unblock=settings.control_task)
