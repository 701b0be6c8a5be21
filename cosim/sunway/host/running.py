"""Running a job that has been started, until it ends or fails."""

import heapq
import math
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import count

from waferlab.cosim.run.failures import Mismatch
from waferlab.cosim.run.progress import ProgressLines
from waferlab.cosim.sunway import diagnose
from waferlab.cosim.sunway.backend import Backend
from waferlab.cosim.sunway.host.calls import serve
from waferlab.cosim.sunway.host.calls.caller import Caller, Exit
from waferlab.cosim.sunway.host.network import Network
from waferlab.cosim.sunway.host.process import Process
from waferlab.cosim.sunway.launched import Launched, Rank
from waferlab.firmware.errors import RunError
from waferlab.firmware.sunway.floorplan import Core

SLICE = 4096  # the most cycles between two looks at a chip. No result depends on it


class _Chip:
    def __init__(self, backend: Backend, processes: Sequence[Process]) -> None:
        self.backend, self.processes = backend, processes
        self.is_asleep = False
        self.events: list[tuple[int, int, Callable[[], object]]] = []  # a heap, by cycle

    @property
    def due(self) -> float:
        """The first cycle in which it could do anything, unless a message wakes it sooner."""
        if all(each.rank.status is not None for each in self.processes):
            return math.inf
        if not self.is_asleep:
            return self.backend.cycle
        return self.events[0][0] if self.events else math.inf


class Run:
    """The chip that is furthest behind runs next, to a network latency beyond the one after it.

    So no message is ever sent into a chip's past.
    """

    def __init__(self, launched: Launched, processes: Sequence[Process], limit: int | None) -> None:
        self._launched, self._limit = launched, limit
        plan = launched.job.floorplan
        self._chips = [
            _Chip(processes[first].rank.backend, processes[first : first + plan.groups])
            for first in range(0, len(processes), plan.groups)
        ]
        self._network, self._order = Network(plan.arch, self._schedule), count()
        self._is_timed = self._chips[0].backend.timed

    @property
    def elapsed(self) -> int:
        """The cycles since reset, or the model's steps."""
        return max(chip.backend.cycle for chip in self._chips)

    @property
    def cycles(self) -> int | None:
        return self.elapsed if self._is_timed else None

    def complete(self) -> int:
        """The job's exit status, which is that of the lowest rank that did not give 0."""
        try:
            self._slices()
        except Exit as ending:
            return ending.status
        except KeyboardInterrupt as interrupt:
            with suppress(RunError):  # a simulator in another process may have gone
                interrupt.add_note(diagnose.whereabouts(self._launched))
            raise interrupt.with_traceback(None) from None  # our frames would only bury that
        except Mismatch as mismatch:
            if mismatch.origin:
                mismatch.source = self._launched.line(mismatch.origin[2])
            raise
        return next((rank.status for rank in self._launched.ranks if rank.status), 0)

    def _slices(self) -> None:
        launched, limit = self._launched, self._limit or math.inf
        latency = launched.job.floorplan.arch.network_latency
        news, unit = ProgressLines(), "cycle" if self._is_timed else "step"
        watchdog = diagnose.Watchdog(launched)
        is_watched = sys.stderr.isatty()  # a job's log is for the program's own output
        while any(rank.status is None for rank in launched.ranks):
            (due, first), *others = sorted((chip.due, n) for n, chip in enumerate(self._chips))
            if due >= limit:
                raise diagnose.failure(launched, self.cycles, limit=due != math.inf)
            horizon = others[0][0] + latency if others else math.inf
            end = min(due + min(SLICE, watchdog.patience), horizon, limit)
            self._advance(self._chips[first], int(end))
            if watchdog.is_hung(self.elapsed, expects=any(chip.events for chip in self._chips)):
                raise diagnose.endless(launched, self.cycles)
            if is_watched:
                news(f"running: {unit} {self.elapsed:,}; Ctrl-C shows where each core is")

    def _advance(self, chip: _Chip, end: int) -> None:
        backend, events = chip.backend, chip.events
        if chip.is_asleep and events[0][0] > backend.cycle:
            backend.skip(events[0][0] - backend.cycle)
        while events and events[0][0] <= backend.cycle:
            heapq.heappop(events)[-1]()
        progress = backend.run(max(1, min(end, events[0][0] if events else end) - backend.cycle))
        chip.is_asleep = progress.asleep
        if any(chip.processes[core.group].rank.status is None for core in progress.halted):
            raise diagnose.failure(self._launched, self.cycles)
        for core in progress.callers:
            if (process := chip.processes[core.group]).rank.status is None:
                self._serve(process, core)

    def _serve(self, process: Process, core: Core) -> None:
        rank, caller = process.rank, Caller(self._launched, process, core, self._network)
        *arguments, _, number = rank.backend.arguments(core)
        try:
            result = serve(caller, number, arguments)
        except Exit as ending:
            if ending.ends_job:
                raise
            rank.status = ending.status
            return
        resume = partial(rank.backend.resume, core, result % (1 << 64))
        self._schedule(rank, max(caller.resumes_at, rank.backend.cycle), resume)

    def _schedule(self, rank: Rank, cycle: int, action: Callable[[], object]) -> None:
        chip = self._chips[rank.number // self._launched.job.floorplan.groups]
        heapq.heappush(chip.events, (cycle, next(self._order), action))
