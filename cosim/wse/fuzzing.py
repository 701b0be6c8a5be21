"""Runs a random program to its end, and finds out how far it got."""

import asyncio
import hashlib
import tempfile
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from waferlab.cosim.run.failures import CycleLimit
from waferlab.cosim.run.fuzzing import MAX_CYCLES, Coverage
from waferlab.cosim.wse.backend import Backend, Edge, Until
from waferlab.cosim.wse.backends.opening import open_backend
from waferlab.cosim.wse.host.host import Host
from waferlab.cosim.wse.link.counters import read_events
from waferlab.cosim.wse.link.host_ports import read_bytes, read_halfwords
from waferlab.cosim.wse.link.link import HostLink
from waferlab.cosim.wse.link.packets import register_packets
from waferlab.cosim.wse.options import DeviceOptions
from waferlab.firmware.wse import registers as reg
from waferlab.firmware.wse.arch import CACHE_BASE, Arch
from waferlab.firmware.wse.arch_file import save_arch
from waferlab.firmware.wse.instructions import instruction_set
from waferlab.firmware.wse.program import Program
from waferlab.firmware.wse.random_programs import RandomProgram, random_program
from waferlab.firmware.wse.random_programs.faults import causes_of
from waferlab.firmware.wse.random_programs.mechanisms import mechanisms_of
from waferlab.firmware.wse.random_programs.scalar import HALTING
from waferlab.firmware.wse.random_programs.script import Note
from waferlab.firmware.wse.registers import Fault

_CLEARED_BY_ONES = reg.FLUSHED, reg.INPUT_FLUSHED, reg.TORN_DOWN


@dataclass(frozen=True)
class Outcome:
    endings: Counter[str]  # PEs that finished, faulted and stalled
    faults: Counter[Fault]
    reached: Counter[Note]
    cycles: int | None
    checked: int
    events: dict[str, list[list[int]]]  # each count that the tile has, as [y][x]
    memory: bytes  # a digest of every PE's SRAM and cache


def run_random(
    case: RandomProgram, options: DeviceOptions, max_cycles: int = MAX_CYCLES
) -> Outcome:
    """A fault or a stall is an outcome. A `Mismatch` or the `CycleLimit` is raised."""
    with open_backend(case.program, options) as backend:
        return asyncio.run(_run(case, backend, max_cycles))


class BackToBack(ExitStack):
    """Runs programs in turn, and resets the mesh only after one that leaves something undone.

    `since_reset` counts the programs that the mesh has been given since then.
    """

    def __init__(self) -> None:
        super().__init__()
        self._clean: Backend | None = None
        self.since_reset = 0

    def run(
        self, case: RandomProgram, options: DeviceOptions, max_cycles: int = MAX_CYCLES
    ) -> Outcome:
        """As `run_random`, but the `events` are those since reset."""
        backend, self._clean = self._clean, None
        self.since_reset = self.since_reset + 1 if backend else 1
        with ExitStack() as mesh:
            mesh.enter_context(self.pop_all())
            backend = backend or mesh.enter_context(open_backend(case.program, options))
            outcome = asyncio.run(_run(case, backend, max_cycles))
            has_finished = outcome.endings.keys() == {"finished"}
            if has_finished and asyncio.run(_tidied(case.program, backend)):
                self._clean = backend
                self.enter_context(mesh.pop_all())
        return outcome


class WseFuzzer(ExitStack):
    """The `Fuzzer` of the WSE."""

    def __init__(self, arch: Arch, size: tuple[int, int], *, back_to_back: bool) -> None:
        super().__init__()
        self._arch, self._size = arch, size
        self._series = self.enter_context(BackToBack()) if back_to_back else None
        self._notes: dict[str, dict[str, object]] = {
            "instructions": {
                each.name: each.name for each in instruction_set(arch) if each not in HALTING
            },
            "mechanisms": {each.name.lower(): each for each in mechanisms_of(arch)},
            "faults": {each.name: each for each in causes_of(arch)},
        }
        self.goals = {kind: [*notes] for kind, notes in self._notes.items()}

    @property
    def since_reset(self) -> int:
        return self._series.since_reset if self._series else 1

    def run(self, seed: int, **options: Any) -> Coverage:
        case = random_program(self._arch, *self._size, seed)
        given = DeviceOptions(seed=seed, **options)
        run = self._series.run if self._series else run_random
        outcome = run(case, given, given.max_cycles or MAX_CYCLES)
        met: Counter[object] = Counter([*outcome.reached.elements(), *outcome.faults.elements()])
        reached = {
            kind: {name: met[note] for name, note in notes.items()}
            for kind, notes in self._notes.items()
        }
        return Coverage(outcome.cycles, outcome.checked, outcome.endings, reached)

    def files(self, seed: int) -> dict[str, bytes | str]:
        case = random_program(self._arch, *self._size, seed)
        with tempfile.TemporaryDirectory(prefix="waferlab-") as work:
            case.program.save(Path(work, "random.program"))
            save_arch(self._arch, Path(work, "arch.toml"))
            saved = {path.name: path.read_bytes() for path in Path(work).iterdir()}
        return {**saved, **case.sources}


async def _tidied(program: Program, backend: Backend) -> bool:
    """Undo a finished program's settings as a host can, and say whether nothing is left."""
    link, everywhere = HostLink(program, backend), program.select(None)

    async def set_all(register: reg.Register, value: int | None = None) -> None:
        for address in map(register.at, range(register.count(program.arch))):
            values = program.at_reset(address)
            values = values if value is None else np.full_like(values, value)
            await link.command(register_packets(everywhere, address, values))

    # Only starting a task clears its activation. A random program has `task.end` at address 0.
    await set_all(reg.TASK, reg.TASK_ENTRY.pack(bound=1))
    await set_all(reg.BLOCKED, 0)
    await link.settle()
    for register in reg.REGISTERS:
        if register.writer is not reg.Access.NOBODY and register not in (reg.LAUNCH, reg.FLUSH):
            await set_all(register, 0xFFFF if register in _CLEARED_BY_ONES else None)
    for register in (reg.STATUS, reg.THREADS_LIVE, reg.ACTIVATED, reg.UNREAD, reg.HELD):
        count = register.count(program.arch)
        if (await read_halfwords(link, everywhere, register.address, count)).any():
            return False
    return await link.settle()


async def _run(case: RandomProgram, backend: Backend, max_cycles: int) -> Outcome:
    program, everywhere = case.program, case.program.select(None)
    host, link = Host(program, backend), HostLink(program, backend)
    checked_before = (await link.run(0, Until())).checked
    await host.load()
    await host.launch("main", wait=False)
    start = (await link.run(0, Until())).cycle
    for step in case.host_steps:
        await _sleeps_by(link, link.status.cycle + step.cycles)
        await link.send(Edge(*step.pe, step.side), step.color, np.array(step.words, np.uint32))
    if not await _sleeps_by(link, start + max_cycles):
        raise CycleLimit(f"the mesh was still awake after {max_cycles:,} cycles")
    cycles = link.status.cycle - start if backend.timed else None

    link = HostLink(program, backend)  # without the replies to the random reads
    causes = (await read_halfwords(link, everywhere, reg.FAULT_CAUSE.address, 1))[:, 0].tolist()
    counted = await read_events(link) if program.arch.event_counters else {}
    events = {name: counts.tolist() for name, counts in counted.items()}
    # Lockstep compares whatever is read.
    digest = hashlib.sha256()
    if program.arch.cache_bytes:
        cache = await read_bytes(link, everywhere, CACHE_BASE, program.arch.cache_bytes)
        digest.update(cache.tobytes())
    await link.settle()
    memory = await backend.peek(0, 0, 0, (program.height, program.width, program.arch.sram_bytes))
    digest.update(memory.tobytes())

    endings: Counter[str] = Counter()
    reached: Counter[Note] = Counter()
    for ((x, y), notes), cause in zip(case.notes.items(), causes, strict=True):
        address = program.images[program.image_index[y, x]].symbols["progress"].address
        progress = int.from_bytes(memory[y, x, address : address + 4].tobytes(), "little")
        reached.update(notes[:progress])
        # Only the last `task.end` lies behind the last checkpoint.
        endings["faulted" if cause else "stalled" if notes[progress + 1 :] else "finished"] += 1
    checked = (await link.run(0, Until())).checked - checked_before
    faults = Counter(Fault(each) for each in causes if each)
    return Outcome(endings, faults, reached, cycles, checked, events, digest.digest())


async def _sleeps_by(link: HostLink, cycle: int) -> bool:
    """Run up to `cycle`, however the back end slices that, or until the mesh sleeps."""
    while not (await link.run(cycle - link.status.cycle, Until(fault=False))).asleep:
        if link.status.cycle >= cycle:
            return False
    return True
