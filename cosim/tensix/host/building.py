"""Compiling a program's kernels, for each core that runs them."""

import os
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from waferlab.cosim.tensix.host.lines import with_users_lines
from waferlab.cosim.tensix.host.refusals import explain
from waferlab.cosim.toolchain.builds import Recipe, build
from waferlab.cosim.toolchain.clang import Rejected, Target
from waferlab.firmware.errors import InputError
from waferlab.firmware.files import read_bytes
from waferlab.firmware.grid import PE
from waferlab.firmware.riscv.elf import Executable
from waferlab.firmware.tensix import sources
from waferlab.firmware.tensix.cores import BUFFERS, Core
from waferlab.firmware.tensix.formats import DataFormat
from waferlab.firmware.tensix.program import KernelSpec, Program
from waferlab.firmware.tensix.sources import Setting

_TARGET = Target(bits=32, extensions="m", abi="ilp32")
_FLAGS = (
    *("-std=gnu++20", "-O2", "-fno-unroll-loops", "-fno-vectorize", "-fno-slp-vectorize"),
    *("-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics", "-fno-c++-static-destructors"),
    *("-fno-stack-protector", "-fno-asynchronous-unwind-tables", "-fomit-frame-pointer"),
    *("-ffunction-sections", "-fdata-sections", "-mno-relax"),
    # Kernels read L1 through any type, from address 0 up, and may loop for ever.
    *("-fno-strict-aliasing", "-fno-delete-null-pointer-checks", "-fno-finite-loops"),
    *("-gline-tables-only", "-gno-column-info", "-fdebug-compilation-dir=."),
    # Silicon's compiler is GCC, which allows some things that clang would refuse.
    "-Wno-everything",
    "-Werror=return-type",  # such a function would run on into the next
    *("-ivfsoverlay", str(sources.INCLUDE / "older_dialect.yaml")),
    *(
        "-fno-crash-diagnostics",
        "-ferror-limit=1",
        "-fno-color-diagnostics",
        "-fno-diagnostics-show-option",
    ),
)


class Binary(NamedTuple):
    """A kernel as one core of those workers runs it."""

    kernel: KernelSpec
    core: Core
    workers: list[PE]
    executable: Executable


class _Traits(NamedTuple):
    """What the compiler is told of a circular buffer."""

    format: DataFormat
    is_uneven: bool
    is_open: bool


def build_program(program: Program, l1_end: int | None = None) -> list[Binary]:
    """A kernel that does not compile is an InputError. Tensors lie at `l1_end` and above."""
    traits = _traits(program, program.arch.l1_bytes if l1_end is None else l1_end)
    jobs = [
        (kernel, core, workers, _recipe(program, kernel, core, setting))
        for kernel in program.kernels
        for setting, workers in _settings(program, kernel, traits).items()
        for core in kernel.cores
    ]
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        built = [pool.submit(_executable, kernel, core, recipe) for kernel, core, _, recipe in jobs]
        return [Binary(*job[:3], each.result()) for job, each in zip(jobs, built, strict=True)]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _traits(program: Program, l1_end: int) -> dict[PE, dict[int, _Traits]]:
    """Public programs pack a tile into one small page, which is harmless if nothing follows it."""
    placed = [*zip(program.buffers, program.buffer_addresses(), strict=True)]
    found: dict[PE, dict[int, _Traits]] = defaultdict(dict)
    for buffer, address in placed:
        for number, page in buffer.formats.items():
            end = address + page.format.tile_bytes
            is_open = page.page_bytes == buffer.size < page.format.tile_bytes and end <= l1_end
            if is_open:
                behind = (other.workers for other, start in placed if address < start < end)
                is_open = all(map(set(buffer.workers).isdisjoint, behind))
            for pe in buffer.workers:
                found[pe][number] = _Traits(page.format, buffer.is_uneven(number), is_open)
    return found


def _settings(
    program: Program, kernel: KernelSpec, traits: dict[PE, dict[int, _Traits]]
) -> dict[Setting, list[PE]]:
    """Traits are constants, so workers that give one buffer different traits need a build each.

    A worker that lacks a buffer borrows another's, since kernels ask for its format regardless.
    """
    own = {pe: traits.get(pe, {}) for pe in kernel.workers}
    anywhere = {number: each for buffers in own.values() for number, each in buffers.items()}
    groups = defaultdict(list)
    for pe, buffers in own.items():
        groups[tuple(map((anywhere | buffers).get, range(BUFFERS)))].append(pe)
    return {
        Setting(
            formats=tuple(each.format if each else None for each in known),
            certain_buffers=frozenset(anywhere).intersection(*(own[pe] for pe in pes)),
            uneven_buffers=frozenset(n for n, each in enumerate(known) if each and each.is_uneven),
            open_buffers=frozenset(n for n, each in enumerate(known) if each and each.is_open),
            semaphores=frozenset(each.number for each in program.semaphores),
        ): pes
        for known, pes in groups.items()
    }


def _recipe(program: Program, kernel: KernelSpec, core: Core, setting: Setting) -> Recipe:
    source = kernel.source
    if source.text is None:
        read_bytes(source.path)  # for its message, if the file cannot be read
    folders = (*map(Path, kernel.include_paths), source.path.parent)
    return Recipe(
        target=_TARGET,
        flags=_FLAGS,
        standard_headers=sources.STANDARD_HEADERS,
        folders=(sources.INCLUDE, *(folder.absolute() for folder in folders)),
        text=sources.translation_unit(program.floorplan, kernel, core, setting),
        script=sources.linker_script(program.arch),
    )


def _executable(kernel: KernelSpec, core: Core, recipe: Recipe) -> Executable:
    try:
        return with_users_lines(build(recipe))
    except Rejected as rejected:
        raise InputError(explain(kernel, core, str(rejected))) from None
