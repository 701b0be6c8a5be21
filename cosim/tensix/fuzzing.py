"""Runs random programs to their end, and finds out how far they got."""

from collections import Counter, defaultdict
from contextlib import ExitStack
from typing import Any

import numpy as np

from waferlab.cosim.run.failures import CycleLimit
from waferlab.cosim.run.fuzzing import MAX_CYCLES, Coverage
from waferlab.cosim.tensix.backend import Backend, Memory
from waferlab.cosim.tensix.backends.opening import open_backend
from waferlab.cosim.tensix.lockstep.lockstep import LockstepChecker
from waferlab.cosim.tensix.options import Options
from waferlab.cosim.tensix.state import WorkerState
from waferlab.firmware.errors import RunError
from waferlab.firmware.grid import PE
from waferlab.firmware.preset_file import preset_bytes
from waferlab.firmware.riscv.disassembler import disassemble_word
from waferlab.firmware.tensix.arch import WORMHOLE, Arch
from waferlab.firmware.tensix.cores import CORE, Core
from waferlab.firmware.tensix.faults import Fault
from waferlab.firmware.tensix.floorplan import Floorplan
from waferlab.firmware.tensix.random_programs.generator import (
    GOALS,
    Launch,
    RandomProgram,
    random_program,
)


class TensixFuzzer(ExitStack):
    """The `Fuzzer` of the Tensix machine."""

    def __init__(self, arch: Arch, size: tuple[int, int], *, back_to_back: bool) -> None:
        super().__init__()
        self._floorplan, self._back_to_back = Floorplan(arch, *size), back_to_back
        self._clean: Backend | None = None  # a chip whose last program has finished
        self._kept = self.enter_context(ExitStack())  # closes it
        self.goals = GOALS | {"faults": [each.name for each in Fault]}
        self.since_reset = 0

    def run(self, seed: int, **options: Any) -> Coverage:
        plan, given = self._floorplan, Options(seed=seed, **options)
        backend, self._clean = self._clean, None
        self.since_reset = self.since_reset + 1 if backend else 1
        with ExitStack() as chip:
            chip.enter_context(self._kept.pop_all())
            observers = []
            if given.recordings:
                from waferlab.cosim.tensix.record.recorder import Recorder  # slow to import

                observers.append(recorder := Recorder(plan, given))
                chip.callback(recorder.save)
            backend = backend or chip.enter_context(open_backend(plan, given, observers))
            coverage = run_random(
                plan, random_program(plan, seed), backend, given.max_cycles or MAX_CYCLES
            )
            if self._back_to_back and coverage.endings.keys() == {"finished"}:
                self._clean = backend
                self._kept.enter_context(chip.pop_all())
        return coverage

    def files(self, seed: int) -> dict[str, bytes | str]:
        files: dict[str, bytes | str] = {
            "arch.toml": preset_bytes(self._floorplan.arch, WORMHOLE.name)
        }
        for number, launch in enumerate(random_program(self._floorplan, seed).launches):
            for ((x, y), core), code in launch.code.items():
                files[f"launch_{number}_{x}_{y}_{core.name.lower()}.txt"] = "".join(
                    f"{4 * at:#07x}  {disassemble_word(word, 4 * at, CORE.instructions)}\n"
                    for first, words in code.pieces.items()
                    for at, word in enumerate(words, first // 4)
                )
        return files


def run_random(
    floorplan: Floorplan, program: RandomProgram, backend: Backend, max_cycles: int = MAX_CYCLES
) -> Coverage:
    """A fault or a stall that the program was meant to have is an outcome. Any other is raised."""
    checker: LockstepChecker | None = getattr(backend, "checker", None)
    checked_before, regions = checker.checked if checker else 0, program.regions
    for (pe, address), data in program.l1.items():
        backend.poke([Memory("l1", pe)], address, data)
    for bank, data in enumerate(program.dram):
        backend.poke([Memory("dram", bank)], regions.dram.start, data)
    l1 = [Memory("l1", pe) for pe in floorplan.workers]
    spans = dict.fromkeys(l1, range(floorplan.arch.l1_bytes))
    spans |= {Memory("dram", bank): regions.dram for bank in range(len(program.dram))}

    cycles, endings = 0, Counter[str]()
    reached: dict[str, Counter[str]] = {kind: Counter() for kind in (*GOALS, "faults")}
    for launch in program.launches:
        backend.poke(l1, regions.flags.start, bytes(len(regions.flags)))
        taken, states = _run_launch(floorplan, launch, backend, max_cycles - cycles)
        cycles += taken
        if checker:
            rams = (Memory("ram", pe, core) for pe, core in launch.code)
            checker.audit(backend, spans | dict.fromkeys(rams, range(floorplan.arch.ram_bytes)))
        endings = Counter(map(_ending, states.values()))
        for pe, state in states.items():
            if _ending(state) != "finished" and not launch.is_mistaken:
                raise RunError(f"worker {pe} {_ending(state)} for no reason: {state}")
        _note_progress(launch, states, reached)
    checked = checker.checked - checked_before if checker else 0
    return Coverage(cycles if backend.timed else None, checked, endings, reached)


def _run_launch(
    floorplan: Floorplan, launch: Launch, backend: Backend, max_cycles: int
) -> tuple[int, dict[PE, WorkerState]]:
    started: dict[PE, list[Core]] = defaultdict(list)
    for (pe, core), code in launch.code.items():
        for address, words in code.pieces.items():
            backend.poke([Memory("code", pe, core)], address, np.array(words, "<u4").tobytes())
        started[pe].append(core)
    backend.start(started)
    cycles = 0
    while True:
        progress = backend.run(max(max_cycles - cycles, 1))
        cycles += progress.cycles
        if not progress.asleep:
            raise CycleLimit(f"the chip was still awake after {cycles:,} cycles of a launch")
        states = backend.states(list(floorplan.workers))
        waiting = {
            pe: cores
            for pe, state in states.items()
            if (cores := state.awaiting_host) and not state.halt
        }
        if not waiting:
            return cycles, states
        backend.resume({pe: cores[:2] for pe, cores in waiting.items()})  # so that some wait on


def _ending(state: WorkerState) -> str:
    if state.halt:
        return "faulted"
    is_stuck = state.heads or any(core.running for core in state.cores.values())
    return "stalled" if is_stuck else "finished"


def _note_progress(
    launch: Launch, states: dict[PE, WorkerState], reached: dict[str, Counter[str]]
) -> None:
    reached["faults"].update(state.halt.cause.name for state in states.values() if state.halt)
    for (pe, role), code in launch.code.items():
        core, head = states[pe].cores[role], states[pe].heads.get(role)
        end = head.pc if head else core.pc + (not core.running)
        for note in code.notes:
            reached[note.kind][note.name] += note.pc < end
