"""Where the cycles of a run went: by worker, by source line and by link."""

from collections import Counter
from collections.abc import Mapping

from waferlab.cosim.tensix.backend import Traces
from waferlab.cosim.tensix.launched import Launched
from waferlab.cosim.tensix.record.activity import UNITS, Activity
from waferlab.firmware.grid import PE
from waferlab.firmware.image import SourceLine
from waferlab.firmware.tensix.floorplan import Floorplan, Place
from waferlab.firmware.tensix.trace import ROUTER

_NO_LINE = SourceLine("<no source>", 0, "")


class Tally:
    def __init__(self) -> None:
        self.by_worker: Counter[tuple[PE, str]] = Counter()  # and lane
        self.by_line: Counter[tuple[SourceLine, str]] = Counter()


class Profile:
    """Counts are of the cycles in `window`."""

    def __init__(
        self, floorplan: Floorplan, activities: Mapping[PE, Activity], window: range
    ) -> None:
        self.floorplan, self.pes = floorplan, [*activities]
        self._activities, self._window = activities, window
        self.cycles = self.launches = 0
        self.worked, self.waited = Tally(), Tally()
        self._routers: Counter[tuple[tuple[Place, int], int]] = Counter()  # each one's words

    def take(self, traces: Traces) -> None:
        if traces.cycle >= self._window.start:
            self._routers.update(traces.routers.items())

    def settle(self, launched: Launched, end: int) -> None:
        """Give the counts so far to their lines, before another launch gives the pcs new ones."""
        self.cycles = len(range(self._window.start, min(end, self._window.stop)))
        for pe, activity in self._activities.items():
            for lane in activity.lanes:
                lane.charge(end)
                for tally, cycles in ((self.worked, lane.worked), (self.waited, lane.waited)):
                    tally.by_worker[pe, lane.name] += cycles.total()
                    # The trace does not say which line a blocked command came from.
                    if tally is self.worked or lane.name not in UNITS.values():
                        for pc, count in cycles.items():
                            line = launched.line(pe, lane.core, pc) or _NO_LINE
                            tally.by_line[line, lane.name] += count
                    cycles.clear()

    def flits(self) -> Counter[tuple[Place, int, int]]:
        """By the place that a link leaves, its NoC and its leg."""
        found: Counter[tuple[Place, int, int]] = Counter()
        for ((place, noc), word), cycles in self._routers.items():
            for leg, is_used in enumerate(ROUTER.unpack(word)):
                found[place, noc, leg] += cycles * is_used
        return found
