"""Follows the RTL's traces with the model. docs/sunway/lockstep.md says what is checked."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from waferlab.cosim.sunway.backend import Memory, Traces
from waferlab.cosim.sunway.lockstep import cpes
from waferlab.cosim.sunway.lockstep.controllers import ControllerChecker
from waferlab.cosim.sunway.lockstep.cores import CoreChecker
from waferlab.cosim.sunway.lockstep.follower import Follower
from waferlab.cosim.sunway.lockstep.verdicts import SunwayMismatch, Wrong, expect
from waferlab.cosim.sunway.model.chip import Chip
from waferlab.cosim.sunway.state import CoreState
from waferlab.firmware.layout import Part
from waferlab.firmware.sunway.floorplan import MPE, Core, Floorplan
from waferlab.firmware.sunway.trace import CONTROLLER

_DRAM = Part(CONTROLLER, "dram")


class LockstepChecker:
    """Call it with the traces of each cycle, from reset. It raises `Mismatch`."""

    def __init__(self, floorplan: Floorplan) -> None:
        self.model = Chip(floorplan, Follower)
        self.reached: Counter[str] = Counter()  # the instructions that retired, by name
        self.faults: Counter[str] = Counter()
        cores, groups = self.model.cores, range(floorplan.groups)
        self._cores = {
            name: CoreChecker(core, self.reached, self.faults) for name, core in cores.items()
        }
        self._mpes = [cores[Core(group, MPE)] for group in groups]
        self._cpes = [[cores[Core(group, n)] for n in range(floorplan.cpes)] for group in groups]
        for core in cores.values():
            core.cache = self._mpes[core.group.number].cache
        self._controllers = [ControllerChecker(g, self._mpes, self._cpes[g]) for g in groups]
        self._cycle, self._events, self._is_quiet = -1, 0, True

    @property
    def checked(self) -> int:
        """The instructions, register values and other events that have been compared."""
        return self._events + sum(each.checked for each in self._cores.values())

    def poke(self, memories: Sequence[Memory], address: int, data: bytes) -> None:
        self.model.poke(memories, address, data)
        for memory in memories:
            if memory.kind != "ldm":
                self._mpes[memory.group].cache.poked(address, len(data))

    def resume(self, core: Core, a0: int) -> None:
        checker = self._cores[core]
        with self._blaming(checker.core):
            checker.check_settled(with_results=True)
        checker.core.answer = a0

    def __call__(self, traces: Traces) -> None:
        core, reached, passed = self._mpes[0], [], []
        try:
            if traces.cycle <= self._cycle:
                raise Wrong("the cycle", f"one after {self._cycle}", str(traces.cycle))
            self._cycle, self._is_quiet = traces.cycle, False
            self.model.set_cycle(traces.cycle)
            # An MPE comes first, since it sees only the CPEs that stopped in earlier cycles.
            for name, word in sorted(traces.cores.items()):
                checker = self._cores[name]
                core = checker.core
                checker(word)
                if word & cpes.EVENTS:
                    reached.append((core, word))
                if core.passage.cycle == traces.cycle:
                    passed.append(core)
            for core in passed:
                cpes.check_passage(core)
            for group, word in traces.controllers.items():
                if word & _DRAM.flag:
                    core = self._mpes[group]
                    self._controllers[group](_DRAM.fields(word))
                    self._events += 1
            for check in (cpes.check_moves, cpes.check_replies, cpes.check_ends):
                for core, word in reached:
                    check(core, self._cpes[core.group.number], word)
            self._events += len(reached)
        except Wrong as wrong:
            raise SunwayMismatch(self._cycle, wrong, wrong.origin or core.here) from None

    def quiet(self) -> None:
        """The chip is asleep, so the model too must have nothing left to do."""
        self._is_quiet = True
        for controller in self._controllers:
            with self._blaming(controller.mpe):
                controller.check_idle()
        for checker in self._cores.values():
            with self._blaming(checker.core):
                cpes.check_idle(checker.core)
                checker.check_stuck()

    def check_states(self, states: Mapping[Core, CoreState]) -> None:
        for core, state in states.items():
            with self._blaming(self._cores[core].core):
                self._cores[core].check_state(state, self._is_quiet)

    def check_memory(self, memory: Memory, address: int, data: bytes) -> None:
        expected = self.model.peek(memory, address, len(data))
        if expected != data:
            at = next(at for at in range(len(data)) if expected[at] != data[at])
            owner = Core(memory.group, memory.cpe if memory.kind == "ldm" else MPE)
            with self._blaming(self._cores[owner].core):
                expect(f"the host reads the byte at {address + at:#x}", expected[at], data[at])

    def check_events(self, events: Mapping[str, int | None]) -> None:
        """Compare the counts that the host reads of a sleeping chip. No trace shows the hops."""
        counts = self.model.events() | {
            "sram_accesses": sum(core.ldm_accesses for core in self.model.cores.values()),
            "dram_bytes": sum(each.bytes_moved for each in self._controllers),
        }
        with self._blaming(self._mpes[0]):
            for name, count in counts.items():
                expect(f"the host reads the count of {name}", str(count), str(events[name]))

    @contextmanager
    def _blaming(self, core: Follower) -> Iterator[None]:
        try:
            yield
        except Wrong as wrong:
            raise SunwayMismatch(self._cycle, wrong, wrong.origin or core.here) from None
