"""What one PE is doing, in words, from its trace."""

from collections.abc import Iterator

from waferlab.cosim.record.trace import Change, brief
from waferlab.cosim.wse.lockstep.events import events_of
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.instructions import extension
from waferlab.firmware.wse.naming import Names
from waferlab.firmware.wse.trace import LAUNCH_TASK, PENDING_CONTROL_TASK

TASK, MAIN_THREAD = "task", "main_thread"
_KINDS = {LAUNCH_TASK: "launch", PENDING_CONTROL_TASK: "control task"}


def lanes(arch: Arch) -> list[str]:
    """The task's, and then each thread's in order of number."""
    return [TASK, *(f"microthread{each}" for each in range(arch.microthreads)), MAIN_THREAD]


class Activity:
    """A task lasts from its first instruction to its last, and so does a thread's work."""

    def __init__(self, arch: Arch, names: Names) -> None:
        self._events, self._names = events_of(arch), names
        self._threads = lanes(arch)[1:]
        self._end = extension(arch)["task.end"]
        self._chosen: int | None = None

    def changes(self, cycle: int, word: int) -> Iterator[Change]:
        """Those of this cycle, and then those of the next."""
        events, ends = self._events, []
        if word & events.task.valid:
            self._chosen = events.task.read(word).id
        if word & events.retire.valid:
            _, pc, instruction = events.retire.read(word)
            if self._chosen is not None:
                kind = _KINDS.get(self._chosen, f"task {self._chosen}")
                yield cycle, TASK, f"{self._names.function(pc)} ({kind})"
                self._chosen = None
            if word & events.started.valid:
                line = self._names.line(pc)
                yield cycle, self._threads[events.started.read(word).thread], brief(line, pc)
            ends += [TASK] * (instruction & self._end.mask == self._end.match)
        if word & events.ended.valid:
            ends.append(self._threads[events.ended.read(word).thread])
        for lane in ends:
            yield cycle + 1, lane, ""
