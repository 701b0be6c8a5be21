"""What the two back ends that run the RTL have in common."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Protocol

from waferlab.cosim.tensix.backend import EVENTS, Memory, Observer, Progress, Traces
from waferlab.cosim.tensix.backends.status import read_events, read_state
from waferlab.cosim.tensix.lockstep.lockstep import LockstepChecker
from waferlab.cosim.tensix.state import WorkerState
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import PE
from waferlab.firmware.tensix.cores import Core
from waferlab.firmware.tensix.floorplan import Floorplan, Place

Pulses = Mapping[PE, tuple[int, int]]  # the `start` and the `resume` of each worker that has any

_TRACED_CYCLES = 128  # whose traces are held at once


class Simulator(Protocol):
    """A chip that has come to rest after its reset. Its arguments have been checked."""

    def poke(self, memories: Sequence[Memory], address: int, data: bytes) -> None: ...

    def peek(self, memory: Memory, address: int, size: int) -> bytes: ...

    def advance(self, cycles: int, pulses: Pulses) -> tuple[Progress, list[Traces]]:
        """For at least one cycle, in the first of which the `pulses` are shown."""

    def ask(self, pe: PE, words: Sequence[int]) -> list[int]:
        """Those words of its host port."""

    def link_flits(self) -> dict[tuple[Place, int, int], int]: ...


class RtlBackend:
    """If there is a `checker` or an observer, the simulator must give traces."""

    timed = True

    def __init__(
        self,
        floorplan: Floorplan,
        simulator: Simulator,
        observers: Sequence[Observer],
        *,
        lockstep: bool,
    ) -> None:
        self._floorplan, self.simulator = floorplan, simulator
        self.checker = LockstepChecker(floorplan) if lockstep else None
        # The checker is last, so that a recording has the cycle in which it fails.
        self._observers: list[Observer] = [*observers, *([self.checker] if self.checker else [])]
        self._pulses: dict[PE, tuple[int, int]] = {}

    def poke(self, memories: Sequence[Memory], address: int, data: bytes) -> None:
        for memory in memories:
            self._check(memory, address, len(data))
        self.simulator.poke(memories, address, data)
        if self.checker:
            self.checker.poke(memories, address, data)

    def peek(self, memory: Memory, address: int, size: int) -> bytes:
        self._check(memory, address, size)
        return self.simulator.peek(memory, address, size)

    def start(self, cores: Mapping[PE, Sequence[Core]]) -> None:
        for pe, chosen in cores.items():
            self._pulse(pe, _mask(chosen), 0)

    def resume(self, cores: Mapping[PE, Sequence[Core]]) -> None:
        for pe, chosen in cores.items():
            self._pulse(pe, 0, _mask(chosen))

    def run(self, cycles: int) -> Progress:
        if cycles < 1:
            raise InputError(f"a run needs at least 1 cycle, not {cycles}")
        done = 0
        while True:
            stretch = min(cycles - done, _TRACED_CYCLES if self._observers else cycles)
            pulses, self._pulses = self._pulses, {}
            progress, traces = self.simulator.advance(stretch, pulses)
            done += progress.cycles
            for each in traces:
                for observer in self._observers:
                    observer(each)
            if progress.asleep and self.checker:
                self.checker.quiet()
            if progress.asleep or done == cycles:
                return progress._replace(cycles=done)

    def states(self, workers: Sequence[PE]) -> dict[PE, WorkerState]:
        return {pe: read_state(partial(self.simulator.ask, self._worker(pe))) for pe in workers}

    def events(self) -> dict[str, int | None]:
        totals = Counter(hops=sum(self.link_flits().values()))
        for pe in self._floorplan.workers:
            totals.update(read_events(partial(self.simulator.ask, pe)))
        return {name: totals[name] for name in EVENTS}

    def link_flits(self) -> dict[tuple[Place, int, int], int]:
        return self.simulator.link_flits()

    def _pulse(self, pe: PE, start: int, resume: int) -> None:
        before = self._pulses.get(self._worker(pe), (0, 0))
        self._pulses[pe] = before[0] | start, before[1] | resume

    def _worker(self, pe: PE) -> PE:
        if pe not in self._floorplan.workers:
            raise InputError(f"the chip has no worker {pe}")
        return pe

    def _check(self, memory: Memory, address: int, size: int) -> None:
        arch, owner = self._floorplan.arch, memory.owner
        if owner not in (range(arch.banks) if memory.kind == "dram" else self._floorplan.workers):
            raise InputError(f"the chip has no {memory.kind} {owner}")
        end = getattr(arch, f"{memory.kind}_bytes")
        if not 0 <= address <= address + size <= end:
            raise InputError(
                f"{size} bytes from {address:#x} do not lie within the {end:,} of a {memory.kind}"
            )


def _mask(cores: Sequence[Core]) -> int:
    return sum(1 << core for core in set(cores))
