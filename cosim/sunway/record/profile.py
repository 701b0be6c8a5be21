"""Where the cycles of a run went, by core, by time and by source line, and what work it did."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from waferlab.cosim.record.trace import Batch, Change, Numbers, brief
from waferlab.cosim.sunway.record.activity import WORDS, Activity, Changes, State, Steps
from waferlab.cosim.sunway.record.bins import Bins
from waferlab.cosim.sunway.record.code import Code
from waferlab.cosim.sunway.record.rows import Flags, Registers, ones
from waferlab.cosim.sunway.record.work import Operations, Transfers, retired
from waferlab.firmware.image import SourceLine
from waferlab.firmware.sunway.cores import Role
from waferlab.firmware.sunway.floorplan import Floorplan
from waferlab.firmware.sunway.memory_map import CODE_BASE
from waferlab.firmware.sunway.trace import CONTROLLER, Agent

LANES = DOING, MOVING = "core", "transfers"
IN_FLIGHT = len(State)  # a core's lane of `levels`, after those of its states
LEVELS = IN_FLIGHT + 1
_NO_LINE = SourceLine("<no source>", 0, "")


@dataclass
class Work:
    cycles: int = 0
    operations: int = 0
    dram_bytes: int = 0


class Profile:
    """The tiles are the CPEs, then the MPEs, then the controllers. Counts are of the `window`.

    `chosen` has a flag for each core. The others count only in the work.
    """

    def __init__(self, floorplan: Floorplan, code: Code, chosen: Flags, window: range) -> None:
        self.floorplan, self.chosen, self.window, self._code = floorplan, chosen, window, code
        self.cpes, cores = floorplan.groups * floorplan.cpes, len(chosen)
        self.whole, self.of_cpes = Work(), Work()  # the latter's cycles are those in which any runs
        self.levels, self.traffic = Bins(cores * LEVELS), Bins(floorplan.groups)
        self._activity, self._registers = Activity(code, self.cpes, cores), Registers(cores)
        self._operations = Operations(cores, self._registers)
        self._transfers, self._is_moving = Transfers(code, self._registers), [False] * cores
        self._by_slot = np.zeros((2, code.slots, len(State)), np.int64)  # first the CPEs'
        self._running = self._since = 0  # how many CPEs, and from when

    def take(self, batch: Batch, *, with_lanes: bool) -> list[tuple[int, Change]]:
        """Its rows are sorted. Returns the changes of the chosen cores' lanes, by tile."""
        cores = int(np.searchsorted(batch.x, len(self.chosen)))
        self._take_controllers(batch.only(slice(cores, None)))
        batch = batch.only(slice(cores))
        steps, changes = self._activity.follow(batch)
        self._charge(steps)
        self._count_running(changes)
        for states, amount in ((changes.old, -1), (changes.new, 1)):
            self.levels.add(changes.tiles * LEVELS + states, self._within(changes.cycles), amount)

        self._registers.follow(batch)
        done = retired(batch, self._code)
        operations = self._operations.count(done) * (done.cycles >= self.window.start)
        self.whole.operations += int(operations.sum())
        self.of_cpes.operations += int(operations[done.tiles < self.cpes].sum())
        flights = [*self._transfers.follow(batch, self.cpes, done)]
        self._take_flights(flights)
        if not with_lanes:
            return []
        lanes = [(tile, (at, MOVING, text)) for tile, at, text in flights if self.chosen[tile]]
        shown = (each[self.chosen[changes.tiles]].tolist() for each in changes)
        for tile, cycle, _, state, slot in zip(*shown, strict=True):
            lanes.append((tile, (cycle, DOING, self._text(state, CODE_BASE + 4 * slot))))
        return lanes

    def finish(self, end: int) -> None:
        """`end` is the cycle after the last."""
        self._charge(self._activity.last_steps(end))
        self.whole.cycles = int(self._within(np.array(end)))
        self.of_cpes.cycles += (self.whole.cycles - self._since) * (self._running > 0)
        for bins in (self.levels, self.traffic):
            bins.reach(self.whole.cycles + 1)

    def cycles(self, role: Role) -> Numbers:
        """By state, summed over the chosen cores of that kind."""
        totals: Numbers = self._by_slot[int(role is Role.MPE)].sum(0)
        return totals

    def lines(self, role: Role) -> list[tuple[SourceLine, Numbers]]:
        """Each line's cycles by state, the most first."""
        by_slot = self._by_slot[int(role is Role.MPE), :, State.COMPUTING :]
        found: dict[SourceLine, Numbers] = defaultdict(lambda: np.zeros(len(State), np.int64))
        for slot in np.unique(by_slot.nonzero()[0]).tolist():
            line = self._code.line(CODE_BASE + 4 * slot) or _NO_LINE
            found[line][State.COMPUTING :] += by_slot[slot]
        return sorted(found.items(), key=lambda each: -each[1].sum())

    def _within(self, cycles: Numbers) -> Numbers:
        """Counted from the window's start."""
        return (cycles - self.window.start).clip(0, self.window.stop - self.window.start)

    def _charge(self, steps: Steps) -> None:
        cycles = (self._within(steps.ends) - self._within(steps.starts)) * self.chosen[steps.tiles]
        places = ((steps.tiles >= self.cpes) * self._code.slots + steps.slots) * len(State)
        np.add.at(self._by_slot.reshape(-1), places + steps.states, cycles)

    def _count_running(self, changes: Changes) -> None:
        starts = ((changes.new > 0).astype(int) - (changes.old > 0)) * (changes.tiles < self.cpes)
        cycles = self._within(changes.cycles[starts != 0]).tolist()
        for cycle, more in sorted(zip(cycles, starts[starts != 0].tolist(), strict=True)):
            self.of_cpes.cycles += (cycle - self._since) * (self._running > 0)
            self._running, self._since = self._running + more, cycle

    def _take_controllers(self, batch: Batch) -> None:
        batch = batch.only(
            (batch.field(CONTROLLER, "dram", "valid") > 0) & (batch.cycles >= self.window.start)
        )
        sizes, agents = (batch.field(CONTROLLER, "dram", each) for each in ("bytes", "agent"))
        sizes = ones(sizes)
        self.traffic.add(batch.x - len(self.chosen), self._within(batch.cycles), sizes)
        self.whole.dram_bytes += int(sizes.sum())
        self.of_cpes.dram_bytes += int(
            sizes[(agents == Agent.DMA) | (agents == Agent.DIRECT)].sum()
        )

    def _take_flights(self, flights: list[tuple[int, int, str]]) -> None:
        edges = []
        for tile, cycle, text in flights:
            edges.append((tile * LEVELS + IN_FLIGHT, cycle, bool(text) - self._is_moving[tile]))
            self._is_moving[tile] = bool(text)
        lanes, cycles, amounts = np.array(edges, np.int64).reshape(-1, 3).T
        self.levels.add(lanes, self._within(cycles), amounts)

    def _text(self, state: int, pc: int) -> str:
        words = WORDS[State(state)]
        if state <= State.COMPUTING:
            return words * state
        return f"{words}: {brief(self._code.line(pc), pc)}"
