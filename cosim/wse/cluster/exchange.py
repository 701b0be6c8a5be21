"""One run of a plan: words go down to the wafers, and replies and credits come back.

Time passes in quanta. A latency is a whole number of them, so nothing that happens in one can reach
the other side within it, and no cycle depends on threads or ranks.
"""

import math
from collections import Counter, deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from waferlab.cosim.run.failures import Faulted, Mismatch
from waferlab.cosim.wse.cluster.marks import MARK_WORDS, Marks, mark
from waferlab.cosim.wse.cluster.memoryx import MemoryX
from waferlab.cosim.wse.cluster.places import in_words, with_place
from waferlab.cosim.wse.cluster.settings import Link
from waferlab.cosim.wse.cluster.swarmx import Counts, Trunk
from waferlab.cosim.wse.cluster.wafer import Order, Wafer
from waferlab.cosim.wse.cluster.wafers import Wafers
from waferlab.firmware.errors import RunError
from waferlab.firmware.wse.streaming.traffic import Traffic, Words


class _News(NamedTuple):
    """What is on its way to the other side. Its counts are totals."""

    due: int
    words: Counts  # that the sender has sent
    credits: Counts  # for the words that it has taken from its own buffers


class Exchange:
    """`free_at` has the cycle from which each step's inputs are updated. Cycles start from 0."""

    def __init__(
        self, memoryx: MemoryX, wafers: Wafers, link: Link, free_at: Sequence[float]
    ) -> None:
        self._memoryx, self._wafers, self._link, self._free_at = memoryx, wafers, link, free_at
        self._plan, self._needs = memoryx.compiled.plan, memoryx.compiled.needs
        self._target = target = self._plan.target
        self._down, self._up = (Trunk(target.wafers, target.width, link.rate) for _ in range(2))
        self._words, self._replies = (
            [[bytearray() for _ in range(target.width)] for _ in range(target.wafers)]
            for _ in range(2)
        )
        nothing = self._replied = np.zeros_like(self._up.carried)
        self._to_wafers, self._to_memoryx = deque[_News](), deque[_News]()
        self._at_wafers = self._at_memoryx = self._told = _News(0, nothing, nothing)
        self._asleep = True
        self._mark = mark(self._plan)
        self._open: deque[Sequence[Traffic]] = deque()  # of the steps that have yet to reply
        self._ends: list[Counts] = []  # the replies up to each mark that has been sent
        self._marks: list[Words] = []  # each [wafer, column, count]. One precedes the first step
        self.now = 0
        self._reached_at: list[int] = []  # when each step's words could first reach the wafers
        self.arrivals: list[int] = []  # of each step's replies
        self.events, self.checked = Counter[str](), 0

    def run(self, max_cycles: int | None) -> Marks:
        target, everywhere = self._target, range(self._target.wafers)
        starts = self._wafers.call(target, Wafer.begin, dict.fromkeys(everywhere, ()))
        self._queue([Traffic(())] * target.wafers, mark(self._plan, first=True), summed=False)
        while True:
            throttled = self._serve()
            if len(self.arrivals) == len(self._plan.steps) and self._marks and self._asleep:
                break
            if max_cycles and self.now >= max_cycles:
                raise self._unfinished(max_cycles)
            self._advance()
            self.now = self._next_quantum(throttled)
        if (extra := np.argwhere(self._replied > self._up.queued)).size:
            raise RunError("column {1} of wafer {0} sent too many replies".format(*extra[0]))
        ending = dict.fromkeys(everywhere, (self.now,))
        for events, checked in self._wafers.call(target, Wafer.end, ending):
            self.events.update(events)
            self.checked += checked
        return Marks(self._plan, self._marks, starts, self._reached_at)

    def laggard(self) -> int:
        """The wafer that is least far."""
        return min(range(self._target.wafers), key=self._step_of)

    def place(self, wafer: int, column: int | None = None) -> str:
        """Where in the plan a wafer is, by the marks of a column or else of its slowest."""
        return in_words(self._plan, wafer, self._step_of(wafer, column))

    def _step_of(self, wafer: int, column: int | None = None) -> int:
        columns = slice(None) if column is None else column
        passed = (
            np.all(self._replied[wafer, columns] >= end[wafer, columns]) for end in self._ends
        )
        return int(sum(passed)) - 1

    def _serve(self) -> bool:
        """MemoryX's part of a quantum. Says whether the link's rate held any words back."""
        link, up, down = self._link, self._up, self._down
        if self._to_memoryx and self._to_memoryx[0].due <= self.now:
            self._at_memoryx = self._to_memoryx.popleft()
        throttled = up.carry(self._at_memoryx.words, link.quantum)
        while self._open and (up.carried >= self._ends[len(self._marks)]).all():
            self._receive(self._open.popleft())
        while self._next_leaves_at() <= self.now:
            number = len(self._ends) - 1
            self._queue(self._memoryx.traffic(number), self._mark, self._needs[number].summed)
            self._reached_at.append(self.now + link.latency)
        throttled |= down.carry(self._at_memoryx.credits + link.buffer, link.quantum)
        if (down.carried != self._told.words).any() or (up.carried != self._told.credits).any():
            self._told = _News(self.now + link.latency, down.carried.copy(), up.carried.copy())
            self._to_wafers.append(self._told)
        return throttled

    def _next_leaves_at(self) -> float:
        """When the next step's words may leave. It is infinite if that is not yet known."""
        number = len(self._ends) - 1
        if number == len(self._needs):
            return math.inf
        awaited = max(self._needs[number].steps, default=-1)
        return self._free_at[number] if awaited < len(self.arrivals) else math.inf

    def _queue(self, traffic: Sequence[Traffic], marking: Words, summed: bool) -> None:
        """A step's words, and then its mark. Marks only measure, so all wafers' count as one."""
        first, wafers = traffic[0], len(traffic)
        for x in range(self._target.width):
            if first.words:
                words = [each.words[x] for each in traffic]
                joint = all(each is words[0] for each in words)
                self._down.queue(x, [*map(len, words)], joint=joint)
                for waiting, own in zip(self._words, words, strict=True):
                    waiting[x] += np.asarray(own, np.uint32).tobytes()
            if any(counts := [len(each.places[x]) if each.places else 0 for each in traffic]):
                self._up.queue(x, counts, joint=summed)
            self._down.queue(x, [len(marking)] * wafers, joint=True)
            self._up.queue(x, [MARK_WORDS] * wafers, joint=True)
            for waiting in self._words:
                waiting[x] += marking.tobytes()
        self._open.append(traffic)
        self._ends.append(self._up.queued.copy())

    def _receive(self, traffic: Sequence[Traffic]) -> None:
        replies, marks = [], []
        for own, columns in zip(traffic, self._replies, strict=True):
            parts = [_take(each, len(at)) for each, at in zip(columns, own.places, strict=False)]
            replies.append(np.frombuffer(b"".join(parts), np.float32))
            marks += [_take(each, MARK_WORDS) for each in columns]
        if self._marks:
            self._memoryx.receive(len(self.arrivals), traffic, replies)
            self.arrivals.append(self.now)
        self._marks.append(
            np.frombuffer(b"".join(marks), np.uint32).reshape(len(traffic), -1, MARK_WORDS)
        )

    def _advance(self) -> None:
        """The wafers' part of a quantum."""
        link, before = self._link, self._at_wafers
        if self._to_wafers and self._to_wafers[0].due <= self.now:
            self._at_wafers = self._to_wafers.popleft()
        elif self._asleep:
            return
        cycles, (_, words, credits) = range(self.now, self.now + link.quantum), self._at_wafers
        orders = {
            wafer: (
                Order(cycles, [*map(_take, self._words[wafer], new)], credits[wafer] + link.buffer),
            )
            for wafer, new in enumerate((words - before.words).tolist())
        }
        reports = self._wafers.call(self._target, Wafer.advance, orders)
        for columns, report in zip(self._replies, reports, strict=True):
            for waiting, new in zip(columns, report.replies, strict=True):
                waiting.extend(new)
        sizes = np.array([[*map(len, each.replies)] for each in reports], np.int64)
        self._replied = self._replied + sizes // 4
        for wafer, report in enumerate(reports):
            if report.failure:
                raise self._placed(report.failure, wafer)
        self._asleep = all(each.asleep for each in reports)
        read = words - np.array([each.unread for each in reports])
        self._to_memoryx.append(_News(cycles.stop + link.latency, self._replied, read))

    def _next_quantum(self, throttled: bool) -> int:
        """The start of the next in which anything happens."""
        quantum = self._link.quantum
        if throttled or not self._asleep:
            return self.now + quantum
        lines = self._to_wafers, self._to_memoryx
        due = min([self._next_leaves_at(), *(each[0].due for each in lines if each)])
        if due == math.inf:
            if len(self.arrivals) == len(self._plan.steps):  # they have only now fallen asleep
                return self.now + quantum
            raise self._unfinished(None)
        return math.ceil(due / quantum) * quantum

    def _unfinished(self, limit: int | None) -> RunError:
        wafer = self.laggard()
        (error,) = self._wafers.call(self._target, Wafer.why_unfinished, {wafer: (limit,)})
        return self._placed(error, wafer)

    def _placed(self, error: RunError, wafer: int) -> RunError:
        column = error.pe[0] if isinstance(error, Faulted | Mismatch) else None
        return with_place(error, self.place(wafer, column))


def _take(waiting: bytearray, words: int) -> bytes:
    taken = bytes(waiting[: 4 * words])
    del waiting[: 4 * words]
    return taken
