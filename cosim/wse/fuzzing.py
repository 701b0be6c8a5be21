"""Runs a random program to its end, and finds out how far it got."""

import asyncio
import hashlib
from collections import Counter
from dataclasses import dataclass

import numpy as np

from waferlab.cosim.wse.backend import Backend, Edge, Until
from waferlab.cosim.wse.backends import Choice
from waferlab.cosim.wse.host import Host
from waferlab.cosim.wse.host_events import read_events
from waferlab.cosim.wse.host_link import HostLink
from waferlab.cosim.wse.reports import CycleLimit
from waferlab.firmware.wse.arch import CACHE_BASE
from waferlab.firmware.wse.random_programs import RandomProgram
from waferlab.firmware.wse.random_programs.script import Note
from waferlab.firmware.wse.registers import FAULT_CAUSE, Fault

MAX_CYCLES = 100_000


@dataclass(frozen=True)
class Outcome:
    endings: Counter[str]  # PEs that finished, faulted and stalled
    faults: Counter[Fault]
    reached: Counter[Note]
    cycles: int | None
    checked: int
    events: dict[str, list[list[int]]]  # each count, as [y][x]
    memory: bytes  # a digest of every PE's SRAM and cache


def run_random(case: RandomProgram, choice: Choice, max_cycles: int = MAX_CYCLES) -> Outcome:
    """A fault or a stall is an outcome. A `Mismatch` or the `CycleLimit` is raised."""
    with choice.open(case.program) as backend:
        return asyncio.run(_run(case, backend, max_cycles))


async def _run(case: RandomProgram, backend: Backend, max_cycles: int) -> Outcome:
    program, everywhere = case.program, case.program.select(None)
    host, link = Host(program, backend), HostLink(program, backend)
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
    causes = (await link.read_halfwords(everywhere, FAULT_CAUSE.address, 1))[:, 0].tolist()
    events = {name: counts.tolist() for name, counts in (await read_events(link)).items()}
    # Lockstep compares whatever is read.
    digest = hashlib.sha256()
    if program.arch.cache_bytes:
        cache = await link.read_bytes(everywhere, CACHE_BASE, program.arch.cache_bytes)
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
    checked = (await link.run(0, Until())).checked
    faults = Counter(Fault(each) for each in causes if each)
    return Outcome(endings, faults, reached, cycles, checked, events, digest.digest())


async def _sleeps_by(link: HostLink, cycle: int) -> bool:
    """Run up to `cycle`, however the back end slices that, or until the mesh sleeps."""
    while not (await link.run(cycle - link.status.cycle, Until(fault=False))).asleep:
        if link.status.cycle >= cycle:
            return False
    return True
