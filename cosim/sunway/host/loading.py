"""Putting an executable into a core group, as Linux would start a process."""

import os
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from waferlab.cosim.sunway.backend import Memory
from waferlab.cosim.sunway.host.heap import PAGE_BYTES, whole_pages
from waferlab.cosim.sunway.job import Job
from waferlab.cosim.sunway.launched import Rank
from waferlab.firmware.errors import InputError
from waferlab.firmware.files import check_version
from waferlab.firmware.riscv.elf import Abi, Executable, read_elf
from waferlab.firmware.sunway.arch import Arch
from waferlab.firmware.sunway.calls import FORMAT_VERSION, NOTE_OWNER
from waferlab.firmware.sunway.memory_map import CODE_BASE, LDM_BASE, MAIN_BASE

_REMEDY = "build it again from its sources, with the sw5cc, swgcc or mpicc that sw_env gives"
_ABI = Abi(64, True, _REMEDY)
_LEAST_FREE_BYTES = 4 << 20  # for the stacks and the heap
_AT_PHDR, _AT_PHENT, _AT_PHNUM, _AT_PAGESZ, _AT_RANDOM = 3, 4, 5, 6, 25
_PT_PHDR = struct.pack("<I", 6)


class Layout(NamedTuple):
    """Main memory above the program's own data, from the bottom."""

    heap: range
    cpe_stacks: Sequence[range]  # there are none while the stacks are in the LDMs
    mpe_stack: range


def read_executable(path: Path, arch: Arch) -> Executable:
    """It is one of ours and fits that preset, or this raises InputError."""
    executable = read_elf(path, abi=_ABI, lazy=True)
    if len(note := executable.notes.get(NOTE_OWNER, b"")) != 4:
        raise InputError(f"{path} is not a program for waferlab's Sunway machine; {_REMEDY}")
    check_version(path, int.from_bytes(note, "little"), FORMAT_VERSION)
    rooms = (
        (MAIN_BASE, arch.memory_bytes - MAIN_BASE - _LEAST_FREE_BYTES, "main memory", "memory"),
        (CODE_BASE, arch.code_bytes, "code", "code"),
        (LDM_BASE, arch.ldm_bytes, "each LDM", "ldm"),
    )
    for segment in reversed(executable.segments):
        if segment.address < LDM_BASE:
            raise InputError(f"{path} has a segment at {segment.address:#x}, where no memory is")
        base, size, what, key = next(room for room in rooms if segment.address >= room[0])
        if segment.end > base + size:
            raise InputError(
                f"{path} does not fit: it needs {segment.end - base:,} bytes of {what}, and "
                f"{arch.name} has room for {size:,} (the preset's {key}_bytes)"
            )
    return executable


def lay_out(job: Job, executable: Executable) -> Layout:
    """A stack is cut down if it would leave the heap too little."""
    start = whole_pages(max(MAIN_BASE, executable.segments[-1].end))
    end, cpes = job.floorplan.arch.memory_bytes, job.floorplan.cpes
    free = end - start
    mpe_stack = range(end - whole_pages(min(job.mpe_stack_bytes, free // 2)), end)
    each = 0 if job.stacks_in_ldm else whole_pages(min(job.cpe_stack_bytes, free // 8 // cpes))
    low = mpe_stack.start - cpes * each
    stacks = [range(low + n * each, low + (n + 1) * each) for n in range(cpes) if each]
    return Layout(range(start, low), stacks, mpe_stack)


def load(job: Job, executable: Executable, layout: Layout, rank: Rank, random: bytes) -> int:
    """Fill that rank's memories, and return its stack pointer. `random` is 16 bytes."""
    backend, plan, symbols = rank.backend, job.floorplan, executable.symbols
    main, code = [Memory("main", rank.group)], [Memory("code", rank.group)]
    ldms = [Memory("ldm", rank.group, number) for number in range(plan.cpes)]
    for segment in (each for each in executable.segments if each.data):
        at = segment.address
        backend.poke(
            main if at >= MAIN_BASE else code if at >= CODE_BASE else ldms, at, segment.data
        )

    def fill(memories: Sequence[Memory], **values: int) -> None:
        for name, value in values.items():
            if symbol := symbols.get(f"__sw_{name}"):
                backend.poke(memories, symbol.address, struct.pack("<Q", value))

    cpes = plan.cpes if job.cpes is None else job.cpes
    fill(main, cpes=cpes, rank=rank.number, ranks=job.ranks, ranks_per_chip=plan.groups)
    fill(main, clock_hz=plan.arch.clock_mhz * 1_000_000)
    top, data_end = LDM_BASE + plan.arch.ldm_bytes, symbols.get("__sw_ldm_end")
    fill(ldms, ldm_top=top, stack_top=top, stack_limit=data_end.address if data_end else LDM_BASE)
    for ldm, stack in zip(ldms, layout.cpe_stacks, strict=False):
        fill([ldm], stack_top=stack.stop, stack_limit=stack.start)

    sp, image = _initial_stack(job, executable, layout.mpe_stack.stop, random)
    if sp < layout.mpe_stack.start:
        raise InputError("the arguments and the environment do not fit in the MPE's stack")
    backend.poke(main, sp, image)
    return sp


def _initial_stack(job: Job, executable: Executable, top: int, random: bytes) -> tuple[int, bytes]:
    arguments = job.arguments or [job.executable.name]
    variables = [f"{name}={value}" for name, value in job.environment.items()]
    # From a PT_PHDR in this copy, the C library would conclude that the program had been moved.
    headers = [each for each in executable.program_headers if not each.startswith(_PT_PHDR)]
    strings = (os.fsencode(each) + b"\0" for each in (*arguments, *variables))
    pieces = [b"".join(headers), random, *strings]
    at = base = top - sum(map(len, pieces)) & -16
    addresses = []
    for piece in pieces:
        addresses.append(at)
        at += len(piece)
    table, seed, *texts = addresses
    words = [
        *(len(arguments), *texts[: len(arguments)], 0, *texts[len(arguments) :], 0),
        *(_AT_PHDR, table, _AT_PHENT, len(headers[0]), _AT_PHNUM, len(headers)),
        *(_AT_PAGESZ, PAGE_BYTES, _AT_RANDOM, seed, 0, 0),
    ]
    # Aligned to a page, so that a longer name does not move every frame within its cache lines.
    sp = base - 8 * len(words) & -PAGE_BYTES
    vectors = struct.pack(f"<{len(words)}Q", *words).ljust(base - sp, b"\0")
    return sp, vectors + b"".join(pieces)
