"""Whether a mesh fits in memory, judged before any of it is made."""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

import numpy as np
import psutil

from waferlab.cosim.run.mpi import world
from waferlab.cosim.wse.link.rectangles import is_scattered
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.program import Program

# Measured as the growth of the resident set with the mesh, on wse2.
MODEL_BYTES_PER_PE = 16_000  # besides its SRAM
HOST_BYTES_PER_PE = 200  # the routes, masks and event counts, which every rank has in full

OWN_CGROUPS, CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


class Sizes(Protocol):
    """What the tiled engine's `Library` says of itself."""

    bytes_per_tile: int
    bytes_per_page: int


def tiled_bytes(program: Program, rows: range, sizes: Sizes, lockstep: bool) -> int:
    """For a rank that holds `rows`. Tiles share pages, except those with data or the stack."""
    pages, bytes_per_page = 0, sizes.bytes_per_page
    for index, image in enumerate(program.images):
        mask = program.image_index == index
        first = 0 if is_scattered(mask) else image.code_end // bytes_per_page
        owned = -(-image.size // bytes_per_page) - first + 1
        pages += owned * int(np.count_nonzero(mask[rows.start : rows.stop]))
    return (
        len(rows) * program.width * sizes.bytes_per_tile
        + pages * bytes_per_page
        + program.image_index.size * HOST_BYTES_PER_PE
        + (model_bytes(program) if lockstep else 0)
    )


def model_bytes(program: Program) -> int:
    return program.image_index.size * (MODEL_BYTES_PER_PE + program.arch.sram_bytes)


def cocotb_bytes(program: Program, *, lockstep: bool) -> int:
    """At the least: the SRAM, and not what the simulator and its compiler need."""
    sram = program.image_index.size * program.arch.sram_bytes
    return sram + (model_bytes(program) if lockstep else 0)


def require_tiled(program: Program, rows: range, sizes: Sizes, lockstep: bool) -> None:
    remedy = "no lockstep" if lockstep else "more machines, with mpiexec"
    require(program, tiled_bytes(program, rows, sizes, lockstep), remedy)


def require(program: Program, needed: int, remedy: str) -> None:
    """Refuse a run that needs more than this process can have."""
    if needed > (available := available_bytes()):
        each = f" on rank {world.rank} of {world.size}" if world.size > 1 else ""
        raise InputError(
            f"a {program.width} x {program.height} mesh with this program needs about "
            f"{needed / 1e9:,.2f} GB of memory{each}, and {available / 1e9:,.2f} GB is available: "
            f"use a smaller mesh, or {remedy}"
        )


def available_bytes() -> int:
    """The ranks of a machine divide what it has, and what their control groups allow."""
    ranks, used = world.on_this_machine, psutil.Process().memory_info().rss
    allowed = (max(0, limit // ranks - used) for limit in _cgroup_limits())
    return min((psutil.virtual_memory().available // ranks, *allowed))


def _cgroup_limits() -> Iterator[int]:
    """A container's or a batch job's limits, which psutil does not see. Versions 1 and 2."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        group = Path(path.lstrip("/"))
        for each in (group, *group.parents):
            file = CGROUP_ROOT / controllers / each / name
            if file.exists() and (text := file.read_text().strip()).isdecimal():
                yield int(text)
