"""The back end that runs the untimed model alone."""

from collections.abc import Mapping, Sequence

from waferlab.cosim.tensix.backend import EVENTS, Memory, Progress
from waferlab.cosim.tensix.model.schedule import Schedule
from waferlab.cosim.tensix.state import WorkerState
from waferlab.firmware.grid import PE
from waferlab.firmware.tensix.cores import Core
from waferlab.firmware.tensix.floorplan import NOCS, Floorplan, Place


class ModelBackend:
    """`seed` sets the order in which the chip's parts take their turns."""

    timed = False
    checker = None

    def __init__(self, floorplan: Floorplan, seed: int = 0) -> None:
        self.floorplan = floorplan
        self._schedule = Schedule(floorplan, seed)
        self._chip = self._schedule.chip

    def poke(self, memories: Sequence[Memory], address: int, data: bytes) -> None:
        self._chip.poke(memories, address, data)
        for memory in memories:
            if not isinstance(memory.owner, int):  # a core may be waiting for those bytes
                self._wake_if_running(memory.owner)

    def peek(self, memory: Memory, address: int, size: int) -> bytes:
        return self._chip.peek(memory, address, size)

    def start(self, cores: Mapping[PE, Sequence[Core]]) -> None:
        for pe, roles in cores.items():
            if roles:
                self._chip.workers[pe].start(roles)
                self._wake_if_running(pe)

    def resume(self, cores: Mapping[PE, Sequence[Core]]) -> None:
        for pe, roles in cores.items():
            for role in roles:
                self._chip.workers[pe].cores[role].resume()
            self._wake_if_running(pe)

    def run(self, cycles: int) -> Progress:
        schedule, steps = self._schedule, 0
        while steps < cycles and not schedule.is_asleep:
            steps += schedule.round(cycles - steps)
        workers = self._chip.workers.values()
        running, halted = any(w.is_running for w in workers), any(w.halt for w in workers)
        return Progress(steps, schedule.is_asleep, running, halted)

    def states(self, workers: Sequence[PE]) -> dict[PE, WorkerState]:
        return {pe: self._chip.workers[pe].state() for pe in workers}

    def events(self) -> dict[str, int | None]:
        counts = self._chip.events()
        counts["hops"] = self._schedule.network.link_flits().total()
        # How often a `wait.` reads L1 depends on timing.
        return {name: None if name == "sram_accesses" else counts[name] for name in EVENTS}

    def link_flits(self) -> dict[tuple[Place, int, int], int]:
        counts = self._schedule.network.link_flits()
        return {
            (place, noc, leg): counts[place, noc, leg]
            for place in self.floorplan.places
            for noc in range(NOCS)
            for leg in range(2)
        }

    def _wake_if_running(self, pe: PE) -> None:
        if (worker := self._chip.workers[pe]).is_running:
            self._schedule.wake(worker)
