"""What one PE waits for, and how to say it."""

import enum
from typing import NamedTuple

from waferlab.cosim.wse.diagnose.snapshot import Operation, Snapshot, Task, has
from waferlab.firmware.grid import PE
from waferlab.firmware.wse.fabric import NO_COLOR

_MOST_COUNTED = 0xFFFF  # by THREAD_LENGTH


class Need(enum.Enum):
    WAVELET = "receive"
    ROOM = "send on"
    ELEMENT = "read"
    SPACE = "write"
    UNBLOCKING = "be unblocked"


class Wait(NamedTuple):
    """Of a thread, or of a data task that has yet to start. `number` is a color, a FIFO
    or the thread."""

    pe: PE
    who: Operation | Task
    need: Need
    number: int


class Cause(NamedTuple):
    """Where a chain of waits ends. Those of a lower `rank` are more surely mistakes."""

    rank: int
    pe: PE
    text: str


CERTAIN, LIKELY, POSSIBLE = range(3)


def thread_waits(snapshot: Snapshot, pe: PE) -> list[Wait]:
    waits = (_wait_of(snapshot, pe, each) for each in snapshot.operations(pe) if each.is_live)
    return [each for each in waits if each]


def _wait_of(snapshot: Snapshot, pe: PE, operation: Operation) -> Wait | None:
    sent, queues = operation.colors.dest, operation.queues
    needs = [
        (has(snapshot.blocked_threads, pe, operation.thread), Need.UNBLOCKING, operation.thread),
        *((not has(snapshot.unread, pe, color), Need.WAVELET, color) for color in operation.reads),
        (sent != NO_COLOR and has(snapshot.held, pe, sent), Need.ROOM, sent),
        (queues.src1_is_fifo, Need.ELEMENT, queues.src1),
        (queues.dest_is_fifo, Need.SPACE, queues.dest),
        (sent != NO_COLOR, Need.ROOM, sent),  # its queue has yet to drain of another color
    ]
    return next((Wait(pe, operation, need, which) for lacks, need, which in needs if lacks), None)


def task_waits(snapshot: Snapshot, pe: PE) -> list[Wait]:
    """Its data tasks that a wavelet would start. It may be that none is expected."""
    return [
        Wait(pe, task, Need.WAVELET, task.color)
        for task in snapshot.tasks(pe)
        if task.takes_data and not has(snapshot.blocked, pe, task.id)
    ]


def blocked_tasks(snapshot: Snapshot, pe: PE, color: int | None = None) -> list[str]:
    """Those that would run if they were not blocked, or just the one for a color."""
    found = []
    for task in snapshot.tasks(pe):
        if not has(snapshot.blocked, pe, task.id):
            continue
        name, at = task_name(snapshot, pe, task), snapshot.names[pe].at_start(task.pc)
        if task.takes_data and has(snapshot.unread, pe, task.color):
            if color in (None, task.color):
                found.append(f"color {task.color} has unread wavelets, but {name} is blocked{at}")
        elif color is None and has(snapshot.activated, pe, task.id):
            found.append(f"{name} is activated, but blocked{at}")
    return found


def task_name(snapshot: Snapshot, pe: PE, task: Task) -> str:
    return f"task {task.id} ({snapshot.names[pe].function(task.pc)})"


def in_words(snapshot: Snapshot, wait: Wait, lefts: tuple[int, int] | None = None) -> str:
    """`lefts` are the most and the least elements left, among PEs that are otherwise alike."""
    pe, who, need, number = wait
    if isinstance(who, Task):
        name, at = task_name(snapshot, pe, who), snapshot.names[pe].at_start(who.pc)
        if number == NO_COLOR:
            return f"{name} is for input queue {who.id}, which has no color{at}"
        return f"{name} waits for a wavelet of color {number}{_input_queue(snapshot, wait)}{at}"
    name = (
        "the task"
        if who.thread == snapshot.program.arch.main_thread
        else f"microthread {who.thread}"
    )
    if need is Need.UNBLOCKING:
        return f"{name} is blocked{snapshot.names[pe].at(who.pc)}"
    counts = [*(who.length - left for left in lefts or [who.left]), who.length]
    if need in (Need.ELEMENT, Need.SPACE):
        what, unit = f"fifo{number}", "elements done"
    else:
        counts = [who.wavelets(number, each) for each in counts]
        receives = need is Need.WAVELET
        queue = _input_queue(snapshot, wait) if receives else f" (output queue {who.queues.dest})"
        what, unit = f"color {number}{queue}", "wavelets seen" if receives else "wavelets sent"
    done = " to ".join(f"{each:,}" for each in dict.fromkeys(counts[:-1]))
    progress = f"{done} of {counts[-1]:,} {unit}"
    if who.length == _MOST_COUNTED:
        progress = f"it has {_MOST_COUNTED:,} or more elements in all"
    if who.queues.endless:
        progress = "its extent is endless"
    return f"{name} waits to {need.value} {what}: {progress}{snapshot.names[pe].at(who.pc)}"


def _input_queue(snapshot: Snapshot, wait: Wait) -> str:
    colors = snapshot.queues(wait.pe)
    return f" (input queue {colors.index(wait.number)})" if wait.number in colors else ""
