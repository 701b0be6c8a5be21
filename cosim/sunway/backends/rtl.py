"""What the two back ends that run the RTL have in common."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Protocol

from waferlab.cosim.rtl.engine.hosted import Stretch
from waferlab.cosim.sunway.backend import EVENTS, Memory, Observer, Progress, Traces
from waferlab.cosim.sunway.backends.status import read_arguments, read_events, read_state
from waferlab.cosim.sunway.state import CoreState
from waferlab.firmware.errors import InputError
from waferlab.firmware.sunway.floorplan import MPE, Core, Floorplan
from waferlab.firmware.sunway.memory_map import CODE_BASE, LDM_BASE, MAIN_BASE
from waferlab.hdl.sunway import parts
from waferlab.hdl.sunway.parts import Part, part_of
from waferlab.hdl.sunway.status import CPE_COMMAND, MPE_COMMAND, Alert

COMMAND = "host__command"

_TRACED_CYCLES = 128  # whose traces are held at once


class Simulator(Protocol):
    """A chip at rest after its reset, as a `HostedGrid` is. Its arguments have been checked.

    A part's memories are numbered as in `parts.MEMORIES`.
    """

    def poke(self, parts: Sequence[Part], memory: int, address: int, data: bytes) -> None: ...

    def peek(self, part: Part, memory: int, address: int, size: int) -> bytes: ...

    def advance(self, cycles: int, pulses: Mapping[tuple[Part, str], int]) -> Stretch: ...

    def skip(self, cycles: int) -> None: ...

    def ask(self, part: Part, words: Sequence[int]) -> list[int]: ...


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
        self._floorplan, self.simulator, self.cycle = floorplan, simulator, 0
        self._observers: list[Observer] = [*observers]
        self.checker = None
        if lockstep:
            from waferlab.cosim.sunway.lockstep.lockstep import LockstepChecker  # slow to import

            self.checker = LockstepChecker(floorplan)
            # It is last, so that a recording has the cycle in which it fails.
            self._observers.append(self.checker)
        self._parts = {core: part_of(floorplan, core) for core in floorplan.cores}
        self._commands: dict[Core, dict[str, int]] = defaultdict(dict)
        self._callers: set[Core] = set()
        self._started: set[int] = set()  # the other groups hold no copy of anything

    def poke(self, memories: Sequence[Memory], address: int, data: bytes) -> None:
        alike = defaultdict(list)
        for memory in memories:
            for part, name, base in self._copies(memory, address, len(data)):
                alike[part.kind, name, base].append(part)
        for (kind, name, base), each in alike.items():
            self.simulator.poke(each, parts.MEMORIES[kind].index(name), address - base, data)
        for memory in memories:
            if data and memory.group in self._started:
                self._tell_of_write(memory, address, address + len(data) - 1)
        if self.checker:
            self.checker.poke(memories, address, data)

    def peek(self, memory: Memory, address: int, size: int) -> bytes:
        (part, name, base), *_ = self._copies(memory, address, size)
        return self.simulator.peek(
            part, parts.MEMORIES[part.kind].index(name), address - base, size
        )

    def start(self, group: int, pc: int, a0: int, a1: int) -> None:
        core, end = Core(group, MPE), CODE_BASE + self._floorplan.arch.code_bytes
        if self.states([core])[core].running:
            raise InputError(f"the MPE of group {group} is running already")
        if not CODE_BASE <= pc < end or pc % 4:
            raise InputError(f"an MPE cannot start at {pc:#x}, which is no instruction's address")
        self._started.add(group)
        self._commands[core] |= {"start": 1, "pc": pc, "a0": a0 % 2**64, "a1": a1 % 2**64}

    def resume(self, core: Core, a0: int) -> None:
        if core not in self._callers:
            raise InputError(f"{self._part(core).name} does not wait in an ecall")
        self._callers.remove(core)
        self._commands[core] |= {"resume": 1, "a0": a0 % 2**64}
        if self.checker:
            self.checker.resume(core, a0 % 2**64)

    def run(self, cycles: int) -> Progress:
        if cycles < 1:
            raise InputError(f"a run needs at least 1 cycle, not {cycles}")
        first = self.cycle
        while True:
            left = first + cycles - self.cycle
            stretch = self._advance(min(left, _TRACED_CYCLES) if self._observers else left)
            if stretch.asleep or stretch.alerts or stretch.cycles == left:
                break
        if stretch.asleep and self.checker:
            self.checker.quiet()
        halted = [part.key for part, alert in stretch.alerts if alert & Alert.HALTED]
        callers = [part.key for part, _ in stretch.alerts if part.key not in halted]
        self._callers = self._callers.union(callers).difference(halted)
        return Progress(self.cycle - first, stretch.asleep, sorted(callers), sorted(halted))

    def skip(self, cycles: int) -> None:
        if cycles < 0:
            raise InputError(f"time cannot go back by {-cycles} cycles")
        self.simulator.skip(cycles)
        self.cycle += cycles

    def arguments(self, core: Core) -> Sequence[int]:
        return read_arguments(self.simulator.ask, self._part(core))

    def states(self, cores: Sequence[Core]) -> dict[Core, CoreState]:
        return {core: read_state(self.simulator.ask, self._part(core)) for core in cores}

    def events(self) -> dict[str, int | None]:
        counts = [read_events(self.simulator.ask, part) for part in parts.parts(self._floorplan)]
        return {name: sum(each[name] for each in counts) for name in EVENTS}

    def _advance(self, cycles: int) -> Stretch:
        pulses = {}
        for core, fields in self._commands.items():
            layout = MPE_COMMAND if core.number == MPE else CPE_COMMAND
            pulses[self._parts[core], COMMAND] = layout.pack(**fields)
        self._commands.clear()
        stretch = self.simulator.advance(cycles, pulses)
        self.cycle += stretch.cycles
        for cycle, (cpes, mpes, controllers) in enumerate(stretch.traces, stretch.first):
            traces = Traces(cycle, dict(sorted((mpes | cpes).items())), controllers)
            for observer in self._observers:
                observer(traces)
        return stretch

    def _tell_of_write(self, memory: Memory, first: int, last: int) -> None:
        if memory.kind == "ldm":
            self._commands[Core(memory.group, memory.cpe)]["wrote"] = 1
            return
        fields = self._commands[Core(memory.group, MPE)]
        first, last = min(first, fields.get("first", first)), max(last, fields.get("last", last))
        fields |= {"wrote": 1, "first": first, "last": last}

    def _part(self, core: Core) -> Part:
        if core not in self._parts:
            raise InputError(f"the chip has no core {core.number} in a group {core.group}")
        return self._parts[core]

    def _copies(self, memory: Memory, address: int, size: int) -> list[tuple[Part, str, int]]:
        """Each part that holds those bytes, with the memory's name there and its first address."""
        arch, (kind, group, cpe) = self._floorplan.arch, memory
        if group not in range(self._floorplan.groups) or cpe not in range(self._floorplan.cpes):
            raise InputError(f"the chip has no {kind} memory for CPE {cpe} of group {group}")
        dram = parts.controller_of(group), "dram", 0
        if kind == "main":
            first, end, copies = MAIN_BASE, arch.memory_bytes, [dram]
        elif kind == "code":
            own = (part for core, part in self._parts.items() if core.group == group)
            first, end = CODE_BASE, CODE_BASE + arch.code_bytes
            copies = [dram, *((part, "code", first) for part in own)]
        else:
            first, end = LDM_BASE, LDM_BASE + arch.ldm_bytes
            copies = [(self._parts[Core(group, cpe)], "ldm", first)]
        if not first <= address <= address + size <= end:
            raise InputError(
                f"{size} bytes from {address:#x} do not lie within the {kind} memory, "
                f"which is from {first:#x} to {end:#x}"
            )
        return copies
