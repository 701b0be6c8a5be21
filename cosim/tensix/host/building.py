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
    # Silicon's compiler is GCC, which allows these.
    *("-w", "-Wno-c++11-narrowing", "-Wno-missing-template-arg-list-after-template-kw"),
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


def build_program(program: Program) -> list[Binary]:
    """A kernel that does not compile is an InputError."""
    jobs = [
        (kernel, core, workers, _recipe(program, kernel, core, setting))
        for kernel in program.kernels
        for setting, workers in _settings(program, kernel).items()
        for core in kernel.cores
    ]
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        built = [pool.submit(_executable, kernel, core, recipe) for kernel, core, _, recipe in jobs]
        return [Binary(*job[:3], each.result()) for job, each in zip(jobs, built, strict=True)]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _settings(program: Program, kernel: KernelSpec) -> dict[Setting, list[PE]]:
    """Formats are constants, so workers that give one buffer different formats need a build each.

    A worker that lacks a buffer borrows another's format, since kernels ask for it regardless.
    """
    own: dict[PE, dict[int, DataFormat]] = {pe: {} for pe in kernel.workers}
    for buffer in program.buffers:
        for pe in own.keys() & buffer.workers:
            own[pe] |= {number: page.format for number, page in buffer.formats.items()}
    anywhere = {number: each for formats in own.values() for number, each in formats.items()}
    groups = defaultdict(list)
    for pe, formats in own.items():
        groups[tuple(map((anywhere | formats).get, range(BUFFERS)))].append(pe)
    semaphores = frozenset(each.number for each in program.semaphores)
    return {
        Setting(
            formats, frozenset(anywhere).intersection(*(own[pe] for pe in pes)), semaphores
        ): pes
        for formats, pes in groups.items()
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
