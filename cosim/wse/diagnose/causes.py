"""Who waits for whom. Each wait leads to the one thing that most likely holds it up."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from waferlab.cosim.wse.diagnose.paths import End, Paths, Ramp
from waferlab.cosim.wse.diagnose.snapshot import Operation, Snapshot, has
from waferlab.cosim.wse.diagnose.waits import (
    CERTAIN,
    LIKELY,
    POSSIBLE,
    Cause,
    Need,
    Wait,
    blocked_tasks,
    task_waits,
    thread_waits,
)
from waferlab.firmware.grid import PE
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import NO_COLOR
from waferlab.firmware.wse.instructions import extension
from waferlab.firmware.wse.labels import BARRIER
from waferlab.firmware.wse.naming import Names

Step = Wait | Cause


class Outcome(NamedTuple):
    cause: Cause
    waits: int  # on the way there


class Causes:
    def __init__(self, snapshot: Snapshot, paths: Paths) -> None:
        self._snapshot, self._paths = snapshot, paths
        self._next: dict[Wait, Step] = {}
        self._outcomes: dict[Wait, Outcome] = {}

    def starts(self, pe: PE) -> list[Step]:
        """What is amiss on a PE, if anything."""
        snapshot, at = self._snapshot, pe[::-1]
        if waits := thread_waits(snapshot, pe):
            return [*waits]
        steps: list[Step] = [*self._blocked(pe)]
        if not snapshot.busy[at]:
            return steps
        names = snapshot.names[pe]
        launched = names.function(entry := int(snapshot.launched[at]))
        if not _can_finish(names, snapshot.program.arch):
            text = (
                f"{names.done} is never called, so {launched} does not end{names.at_start(entry)}"
            )
            return [*steps, Cause(CERTAIN, pe, text)]
        text = f"nothing is left to run, but {launched} has not led to {names.done}"
        text += names.at_start(entry)
        expected = task_waits(snapshot, pe)
        return steps or [*expected, Cause(POSSIBLE if expected else LIKELY, pe, text)]

    def beyond(self, end: End, waiter: Wait | None = None) -> Step:
        """What the PE at the end of a path is doing in place of its part."""
        if not isinstance(end, Ramp):
            return end
        return self._not_sending(end, waiter) if end.sends else self._not_reading(end)

    def outcome(self, start: Step) -> Outcome:
        passed: dict[Wait, None] = {}
        step = start
        while isinstance(step, Wait) and step not in self._outcomes and step not in passed:
            passed[step] = None
            self._next[step] = self._after(step)
            step = self._next[step]
        if isinstance(step, Cause):
            cause, count = step, 0
        elif step in passed:
            cause, count = _cycle([*passed][[*passed].index(step) :]), 0
        else:
            cause, count = self._outcomes[step]
        for further, wait in enumerate(reversed(passed), 1):
            self._outcomes[wait] = Outcome(cause, count + further)
        return Outcome(cause, count + len(passed))

    def chain(self, start: Step) -> list[Wait]:
        """From a start whose `outcome` is known."""
        passed: dict[Wait, None] = {}
        while isinstance(start, Wait) and start not in passed:
            passed[start], start = None, self._next[start]
        return [*passed]

    def _after(self, wait: Wait) -> Step:
        pe, _, need, number = wait
        if need is Need.UNBLOCKING:
            at = self._snapshot.names[pe].at(wait.who.pc)
            return Cause(CERTAIN, pe, f"a blocked microthread: nothing unblocks {number}{at}")
        if need is Need.ROOM:
            held = has(self._snapshot.held, pe, number)
            color = number if held else int(self._snapshot.held[pe[::-1]]).bit_length() - 1
            return self.beyond(self._paths.obstacle(pe, max(color, 0)))
        if need is not Need.WAVELET:
            return self._fifo(wait)
        if number == NO_COLOR:
            return Cause(CERTAIN, pe, "a data task's input queue has no color")
        return self.beyond(self._paths.source(pe, number), wait)

    def _not_sending(self, end: Ramp, waiter: Wait | None) -> Step:
        (pe, color, _), snapshot = end, self._snapshot
        waits = [each for each in thread_waits(snapshot, pe) if each != waiter]
        waits.sort(key=lambda each: _operation(each).colors.dest != color)
        if step := _first(waits, self._blocked(pe)):
            return step
        sent = next((each for each in snapshot.operations(pe) if each.colors.dest == color), None)
        others = [each for each in task_waits(snapshot, pe) if each != waiter]
        expects = waiter and isinstance(waiter.who, Operation) and waiter.who
        if expects and expects.queues.endless:  # like a data task, it may be waiting for nothing
            expects = None
        if not sent:
            if others:
                return others[0]
            why = "" if snapshot.names[pe].image.size else ", but no code is placed there"
            text = f"it should send color {color}{why or ', but has nothing left to run'}"
            return Cause(LIKELY if expects else POSSIBLE, pe, text)
        if others and not (expects and expects.length - expects.left == sent.length - sent.left):
            return others[0]
        count = sent.wavelets(color, sent.length - sent.left)
        text = f"it last sent {_wavelets(count)} of color {color}{snapshot.names[pe].at(sent.pc)}"
        if expects:
            return Cause(CERTAIN, pe, f"a sender that finished short: {text}")
        return Cause(POSSIBLE, pe, f"it has finished sending: {text}")

    def _not_reading(self, end: Ramp) -> Step:
        (pe, color, _), snapshot = end, self._snapshot
        waits = thread_waits(snapshot, pe)
        waits.sort(key=lambda each: color not in _operation(each).reads)
        if step := _first(waits, self._blocked(pe, color), self._blocked(pe)):
            return step
        read = next((each for each in snapshot.operations(pe) if color in each.reads), None)
        if not read or read.queues.endless:
            return Cause(LIKELY, pe, f"color {color} has unread wavelets, and nothing reads it")
        count = read.wavelets(color, read.length - read.left)
        text = f"it last read {_wavelets(count)} of color {color}, and more have come"
        return Cause(
            CERTAIN, pe, f"a receiver that finished short: {text}{snapshot.names[pe].at(read.pc)}"
        )

    def _fifo(self, wait: Wait) -> Step:
        pe, _, need, number = wait
        others = [each for each in thread_waits(self._snapshot, pe) if each != wait]
        state = (
            "empty, and nothing writes it" if need is Need.ELEMENT else "full, and nothing reads it"
        )
        found = _first(others, self._blocked(pe), task_waits(self._snapshot, pe))
        return found or Cause(LIKELY, pe, f"fifo{number} is {state}")

    def _blocked(self, pe: PE, color: int | None = None) -> Iterator[Cause]:
        for text in blocked_tasks(self._snapshot, pe, color):
            yield Cause(CERTAIN, pe, f"a blocked task: {text}")


def _operation(wait: Wait) -> Operation:
    assert isinstance(wait.who, Operation)
    return wait.who


def _first(*choices: Iterable[Step]) -> Step | None:
    return next((step for each in choices for step in each), None)


def _wavelets(count: int) -> str:
    return f"{count:,} wavelet{'s' * (count != 1)}"


def _cycle(waits: list[Wait]) -> Cause:
    colors = sorted({each.number for each in waits if each.need in (Need.WAVELET, Need.ROOM)})
    on = f"color{'s' * (len(colors) > 1)} {', '.join(map(str, colors))}" if colors else "FIFOs"
    pes = {each.pe for each in waits}
    who = "it waits for itself" if len(pes) == 1 else f"{len(pes):,} PEs wait for each other"
    if all(each.need is Need.ROOM for each in waits):
        text = f"a cycle of full queues: {who} to read {on}"
    else:
        text = f"a cycle: {who} on {on}"
    is_sure = all(isinstance(each.who, Operation) for each in waits)
    return Cause(LIKELY if is_sure else POSSIBLE, min(pes), text)


def _can_finish(names: Names, arch: Arch) -> bool:
    """Whether the program's own code has a `host.done` at all."""
    image, done = names.image, extension(arch)["host.done"]
    code = np.frombuffer(image.data, "<u4", min(image.code_end, len(image.data)) // 4)
    return int(np.sum(code & done.mask == done.match)) > (BARRIER in image.symbols)
