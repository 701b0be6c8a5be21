"""Running the mesh until the host has what it waits for, or knows that it never will."""

import enum
import functools
from collections.abc import Awaitable, Callable

from waferlab.cosim.wse import diagnose
from waferlab.cosim.wse.backend import MeshMonitor
from waferlab.cosim.wse.diagnose.livelock import LivelockDetector
from waferlab.cosim.wse.diagnose.overruns import Overruns
from waferlab.cosim.wse.host.goals import Finished, Goal
from waferlab.cosim.wse.link.link import HostLink
from waferlab.firmware.errors import RunError

WATCH_CYCLES = 2048
_LONGEST_RUN = 1_000_000  # cycles

Watcher = Callable[[], object]
Report = Callable[[HostLink, str], Awaitable[RunError]]


class Watched(enum.Enum):
    """What a watcher may return."""

    NOTHING_TO_DO = enum.auto()  # nor will there be, while the PEs' memories stay as they are


class Waits:
    """After each slice of a run, it looks for overruns and faults."""

    def __init__(
        self,
        link: HostLink,
        monitor: MeshMonitor | None,
        max_cycles: int | None,
        overruns: Overruns,
    ) -> None:
        self._link, self._monitor, self._overruns = link, monitor, overruns
        self._max_cycles = max_cycles
        self.watcher: Watcher | None = None
        self.failed = False  # so that copies after a failure show the state that it left
        self._fault: RunError | None = None

    async def run(self, goal: Goal, *, may_sleep: bool) -> bool:
        """Run until the goal is met, and answer True.

        If the mesh falls asleep first, or provably goes round for ever, that is a failure; or with
        `may_sleep`, the answer False.
        """
        link, limit, start = self._link, self._max_cycles, self._link.status.cycle
        for_launch, watch_at = isinstance(goal, Finished), start + WATCH_CYCLES
        livelock = LivelockDetector(link, self._monitor, for_launch=for_launch)
        news = f", waiting for {goal.in_words()}" if for_launch else ""
        report: Report | None = None
        while until := goal.pending():
            if report:
                if may_sleep and not (limit and link.status.cycle - start >= limit):
                    return False
                raise await self._failure(report, goal.in_words())
            # A watcher's copies take time, so its turns must not depend on the back end's slices.
            end = min(
                watch_at if self.watcher else livelock.due, start + limit if limit else 1 << 62
            )
            status = await link.run(min(end - link.status.cycle, _LONGEST_RUN), until, news)
            may_look, undisturbed = not self.watcher, True
            if self.watcher and not status.asleep and status.cycle >= watch_at:
                may_look, undisturbed = True, self.watcher() is Watched.NOTHING_TO_DO
                status, watch_at = link.status, link.status.cycle + WATCH_CYCLES
            await self._overruns.check()
            await self.raise_fault()
            if status.asleep:
                if may_sleep and goal.pending():
                    return False
                report = functools.partial(diagnose.stall, stream=goal.stream())
            elif limit and status.cycle - start >= limit:
                report = functools.partial(diagnose.cycle_limit, limit=limit)
            elif may_look and status.cycle >= livelock.due:
                proof = await livelock.look(watched=bool(self.watcher), undisturbed=undisturbed)
                if proof:
                    report = functools.partial(diagnose.endless, proof=proof, monitor=self._monitor)
        self.failed = False
        return True

    async def raise_fault(self) -> None:
        if self._link.status.fault:
            self.failed = True
            with self._link.activity.named("finding the fault"):
                self._fault = self._fault or await diagnose.fault(self._link)
            raise self._fault

    async def _failure(self, report: Report, awaited: str) -> RunError:
        self.failed = True
        with self._link.activity.named("finding why the program did not finish"):
            async with self._link.zero_time():
                return await report(self._link, awaited)
