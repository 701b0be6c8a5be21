"""What a run may take: cycles, threads, schedules and memory."""

from collections.abc import Iterator
from pathlib import Path

import psutil

from waferlab.cosim.run.mpi import world
from waferlab.firmware.errors import InputError

MAX_CYCLES = 1_000_000  # for one wait, by default
LANES = (1, 8, 16, 32)
MAX_THREADS = 1024
MAX_SCHEDULES = 10_000

OWN_CGROUPS, CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def require_memory(size: tuple[int, int], needed: int, remedy: str) -> None:
    """Refuse a mesh of that width and height, if it needs more than this process can have."""
    if needed > (available := available_bytes()):
        each = f" on rank {world.rank} of {world.size}" if world.size > 1 else ""
        raise InputError(
            f"a {size[0]} x {size[1]} mesh with this program needs about "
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
