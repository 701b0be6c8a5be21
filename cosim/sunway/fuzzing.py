"""Runs random programs to their end, and finds out how far they got."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import numpy as np

from waferlab.cosim.run.failures import CycleLimit, Mismatch
from waferlab.cosim.run.fuzzing import MAX_CYCLES, Coverage
from waferlab.cosim.sunway.backend import Backend, Memory
from waferlab.cosim.sunway.backends.opening import open_backend
from waferlab.cosim.sunway.options import Options
from waferlab.cosim.sunway.state import CoreState
from waferlab.firmware.dice import Dice
from waferlab.firmware.errors import RunError
from waferlab.firmware.preset_file import preset_bytes
from waferlab.firmware.riscv.disassembler import disassemble_word
from waferlab.firmware.sunway.arch import SW26010, Arch
from waferlab.firmware.sunway.cores import ISA
from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.floorplan import Core, Floorplan
from waferlab.firmware.sunway.memory_map import MAIN_BASE
from waferlab.firmware.sunway.random_programs.generator import RandomProgram, random_program

if TYPE_CHECKING:
    from waferlab.cosim.sunway.record.recorder import Recorder


class SunwayFuzzer(ExitStack):
    """The `Fuzzer` of the Sunway machine. Its programs differ in their groups, so each is reset."""

    since_reset = 1

    def __init__(self, arch: Arch, size: tuple[int, int]) -> None:
        super().__init__()
        Floorplan(arch, *size)  # refuses too large a mesh
        self._arch, self._size = arch, size
        self.goals = {
            "instructions": [each.name for each in ISA if each.name not in ("ebreak", "fault")],
            "faults": [each.name for each in Fault],
        }

    def run(self, seed: int, **options: Any) -> Coverage:
        program, given = random_program(self._arch, self._size, seed), Options(seed=seed, **options)
        limit, recorder = given.max_cycles or MAX_CYCLES, None
        with ExitStack() as chip:
            if given.recordings:
                from waferlab.cosim.sunway.record.recorder import Recorder  # slow to import

                recorder = Recorder(program.floorplan, given)
                chip.callback(recorder.save)
            observers = [recorder] if recorder else []
            backend = chip.enter_context(open_backend(program.floorplan, given, observers))
            return run_random(program, backend, limit, recorder)

    def files(self, seed: int) -> dict[str, bytes | str]:
        files: dict[str, bytes | str] = {"arch.toml": preset_bytes(self._arch, SW26010.name)}
        code = random_program(self._arch, self._size, seed).code
        files["code.txt"] = "".join(
            f"{4 * at:#09x}  {disassemble_word(word, 4 * at, ISA)}\n"
            for first, script in code.items()
            for at, word in enumerate(script.words, first // 4)
        )
        return files


def contents(program: RandomProgram) -> Iterator[tuple[Memory, int, bytes]]:
    """The data that it starts with, by memory and address."""
    for group in range(program.floorplan.groups):
        memories = {Memory("main", group): program.main, Memory("code", group): program.tables}
        memories |= {Memory("ldm", group, n): program.ldm for n in range(program.floorplan.cpes)}
        for memory, pieces in memories.items():
            yield from ((memory, address, data) for address, data in pieces.items())


def run_random(
    program: RandomProgram,
    backend: Backend,
    max_cycles: int = MAX_CYCLES,
    recorder: "Recorder | None" = None,
) -> Coverage:
    """A fault or a stall that the program was meant to have is an outcome. Any other is raised."""
    floorplan, dice = program.floorplan, Dice(program.entries[0])
    for memory, address, data in contents(program):
        backend.poke([memory], address, data)
    code = {at: np.array(script.words, "<u4").tobytes() for at, script in program.code.items()}
    for address, script in program.code.items():
        backend.poke([Memory("code", script.core.group)], address, code[address])
    backend.skip(dice.pick(0, (1 << dice.randrange(8, 62)) - dice.randrange(256)))  # for `cycle`
    first = backend.cycle
    if recorder:
        recorder.launching_bare(code, first)
    for group, entry in enumerate(program.entries):
        backend.start(group, entry, dice.getrandbits(64), dice.getrandbits(64))

    try:
        cycles = _run_to_the_end(program, backend, dice, max_cycles)
    except Mismatch as mismatch:
        mismatch.cycle -= first  # as in its waves
        raise
    states = backend.states(floorplan.cores)
    for core, state in states.items():
        if _ending(state) != "finished" and not program.is_mistaken:
            raise RunError(f"{core} {_ending(state)} for no reason: {state}")
    faults = Counter(state.halt.cause.name for state in states.values() if state.halt)
    reached, checked = {"instructions": Counter[str](), "faults": faults}, 0
    if checker := getattr(backend, "checker", None):
        checker.check_states(states)
        checker.check_events(backend.events())
        for memory, address, data in contents(program):
            checker.check_memory(memory, address, backend.peek(memory, address, len(data)))
        reached["instructions"], checked = checker.reached, checker.checked
    endings = Counter(map(_ending, states.values()))
    return Coverage(cycles if backend.timed else None, checked, endings, reached)


def _run_to_the_end(program: RandomProgram, backend: Backend, dice: Dice, max_cycles: int) -> int:
    """The host sometimes keeps a caller waiting, so that it writes while others are at work."""
    cycles = 0
    callers: list[Core] = []
    while True:
        progress = backend.run(dice.pick(1, 20, 200) if callers else max(max_cycles - cycles, 1))
        cycles += progress.cycles
        callers += progress.callers
        if progress.asleep and not callers:
            return cycles
        if cycles >= max_cycles:
            raise CycleLimit(f"the chip was still awake after {cycles:,} cycles")
        if callers and (progress.asleep or dice.chance(0.6)):
            core = callers.pop(dice.randrange(len(callers)))
            for region in dice.sample(program.racy, dice.randint(0, 2)):
                first, last = sorted(dice.choices(region, k=2))
                backend.poke([Memory("main", core.group)], first, dice.randbytes(last - first + 1))
            _serve(backend, core, dice)


def _serve(backend: Backend, core: Core, dice: Dice) -> None:
    address, value, *_, cpe = backend.arguments(core)
    memory = Memory("main", core.group) if address >= MAIN_BASE else Memory("ldm", core.group, cpe)
    backend.poke([memory], address, (value % 2**32).to_bytes(4, "little"))
    backend.resume(core, dice.getrandbits(64))


def _ending(state: CoreState) -> str:
    return "faulted" if state.halt else "stalled" if state.running else "finished"
