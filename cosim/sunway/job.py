"""An executable, and how it is to be started."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from waferlab.firmware.errors import InputError
from waferlab.firmware.sunway.calls import MAX_RANKS
from waferlab.firmware.sunway.floorplan import Floorplan


@dataclass(frozen=True)
class Job:
    """`floorplan.groups` ranks go on each chip, and the last chip has those that are left."""

    executable: Path
    floorplan: Floorplan
    ranks: int = 1
    arguments: Sequence[str] = ()  # argv, which by default is the executable's name alone
    environment: Mapping[str, str] = field(default_factory=dict)
    streams: tuple[int, int, int] = (0, 1, 2)  # this process's file descriptors
    echo: int | None = None  # one that gets a copy of standard output and standard error
    cpes: int | None = None  # that the runtime uses, if not all
    stacks_in_ldm: bool = True
    mpe_stack_bytes: int = 256 << 20
    cpe_stack_bytes: int = 4 << 20  # when they are in main memory

    def __post_init__(self) -> None:
        if not 1 <= self.ranks <= MAX_RANKS:
            raise InputError(f"a job has 1 to {MAX_RANKS} ranks, not {self.ranks:,}")
        if self.cpes is not None and not 0 <= self.cpes <= self.floorplan.cpes:
            raise InputError(f"a core group has {self.floorplan.cpes} CPEs, not {self.cpes}")

    @property
    def chips(self) -> list[Floorplan]:
        each = self.floorplan.groups
        firsts = range(0, self.ranks, each)
        return [replace(self.floorplan, groups=min(each, self.ranks - first)) for first in firsts]
