"""A program as its sources, for callers in Python. Makefiles use the commands instead."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from waferlab.firmware.sunway.floorplan import Floorplan


@dataclass(frozen=True)
class Program:
    """C, C++ or RISC-V assembly files for the MPE and for the CPEs, which run as under `-b`."""

    floorplan: Floorplan
    host: Sequence[Path]
    slave: Sequence[Path]
    defines: Mapping[str, int | str] = field(default_factory=dict)

    def check(self) -> list[str]:
        """The compiler and the loader find all that can be wrong with it."""
        return []
