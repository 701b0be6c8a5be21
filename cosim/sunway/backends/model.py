"""The back end that runs the untimed model alone."""

from collections.abc import Sequence

from waferlab.cosim.sunway.backend import EVENTS, Memory, Progress
from waferlab.cosim.sunway.model.hart import A0
from waferlab.cosim.sunway.model.schedule import Schedule
from waferlab.cosim.sunway.state import CoreState
from waferlab.firmware.sunway.floorplan import MPE, Core, Floorplan


class ModelBackend:
    """`seed` sets the order in which the chip's parts take their turns."""

    timed = False
    checker = None

    def __init__(self, floorplan: Floorplan, seed: int = 0) -> None:
        self.floorplan = floorplan
        self._schedule = Schedule(floorplan, seed)
        self._chip = self._schedule.chip

    @property
    def cycle(self) -> int:
        return self._chip.groups[0].cycle

    def poke(self, memories: Sequence[Memory], address: int, data: bytes) -> None:
        self._chip.poke(memories, address, data)

    def peek(self, memory: Memory, address: int, size: int) -> bytes:
        return self._chip.peek(memory, address, size)

    def start(self, group: int, pc: int, a0: int, a1: int) -> None:
        self._chip.cores[Core(group, MPE)].start(pc, a0, a1)

    def resume(self, core: Core, a0: int) -> None:
        self._chip.cores[core].answer = a0

    def run(self, cycles: int) -> Progress:
        schedule, steps = self._schedule, 0
        while steps < cycles:
            taken = schedule.round(cycles - steps)
            steps += taken
            self.skip(taken)
            if schedule.is_asleep or schedule.callers or schedule.halted:
                return Progress(steps, schedule.is_asleep, schedule.callers, schedule.halted)
        return Progress(steps, False, (), ())

    def skip(self, cycles: int) -> None:
        self._chip.set_cycle(self.cycle + cycles)

    def arguments(self, core: Core) -> Sequence[int]:
        return self._chip.cores[core].x[A0 : A0 + 8]

    def states(self, cores: Sequence[Core]) -> dict[Core, CoreState]:
        return {core: self._chip.cores[core].state() for core in cores}

    def events(self) -> dict[str, int | None]:
        counts = self._chip.events()
        return {name: counts.get(name) for name in EVENTS}
