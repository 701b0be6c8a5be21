"""The core groups of a chip, and their cores."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import PE
from waferlab.firmware.sunway.arch import MAX_GROUPS, Arch
from waferlab.firmware.sunway.cores import Role

MPE = -1  # in the place of a CPE's number


class Core(NamedTuple):
    group: int
    number: int  # of a CPE, in reading order, or MPE

    @property
    def role(self) -> Role:
        return Role.MPE if self.number == MPE else Role.CPE


@dataclass(frozen=True)
class Floorplan:
    """A chip of `groups` core groups, each with an MPE and `width` x `height` CPEs."""

    arch: Arch
    width: int
    height: int
    groups: int = 1

    def __post_init__(self) -> None:
        arch = self.arch
        if not (1 <= self.width <= arch.columns and 1 <= self.height <= arch.rows):
            raise InputError(
                f"a core group of {arch.name} has room for {arch.columns} x {arch.rows} CPEs, "
                f"not {self.width} x {self.height}"
            )
        if not 1 <= self.groups <= MAX_GROUPS:
            raise InputError(f"a chip has 1 to {MAX_GROUPS} core groups, not {self.groups}")

    @property
    def cpes(self) -> int:
        """In one group."""
        return self.width * self.height

    @cached_property
    def cores(self) -> list[Core]:
        """Each group's MPE, and then its CPEs."""
        numbers = range(MPE, self.cpes)
        return [Core(group, number) for group in range(self.groups) for number in numbers]

    def line(self, number: int, along_row: bool) -> range:
        """The CPEs of that one's row, or of its column."""
        cpes, (column, row) = range(self.cpes), self.place(number)
        return cpes[row * self.width :][: self.width] if along_row else cpes[column :: self.width]

    def place(self, number: int) -> PE:
        """A CPE's column and row."""
        return number % self.width, number // self.width
