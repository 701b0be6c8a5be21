"""Where the workers and the DRAM are, and how the two NoCs pass them."""

from dataclasses import dataclass
from functools import cached_property

from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import PE
from waferlab.firmware.tensix.arch import DRAM_CHANNELS, DRAM_PORTS, Arch

Place = tuple[int, int]  # (x, y) on the floor plan. A `PE` counts workers only

NOCS = 2
FIRST_VIRTUAL = 18  # a coordinate from here on counts the workers' columns or rows


@dataclass(frozen=True)
class Floorplan:
    """A chip with `width` x `height` workers. Every place has its two routers."""

    arch: Arch
    width: int
    height: int

    def __post_init__(self) -> None:
        most = len(self.arch.worker_columns), len(self.arch.worker_rows)
        if not (1 <= self.width <= most[0] and 1 <= self.height <= most[1]):
            raise InputError(
                f"{self.arch.name} has room for {most[0]} x {most[1]} workers, "
                f"not {self.width} x {self.height}"
            )

    @cached_property
    def places(self) -> list[Place]:
        """In reading order."""
        return [(x, y) for y in range(self.arch.rows) for x in range(self.arch.columns)]

    @cached_property
    def workers(self) -> dict[PE, Place]:
        """In reading order."""
        columns, rows = self.arch.worker_columns, self.arch.worker_rows
        return {
            (x, y): (columns[x], rows[y]) for y in range(self.height) for x in range(self.width)
        }

    @cached_property
    def dram_groups(self) -> list[list[Place]]:
        """The places of each group's ports."""
        return [
            [(x, y) for y in self.arch.dram_rows[DRAM_PORTS * group :][:DRAM_PORTS]]
            for group, x in enumerate(self.arch.dram_columns)
        ]

    @property
    def worker_masks(self) -> tuple[int, int]:
        """A bit for each column, and for each row, that has workers."""
        columns, rows = self.arch.worker_columns, self.arch.worker_rows
        return sum(1 << x for x in columns[: self.width]), sum(1 << y for y in rows[: self.height])

    def bank(self, number: int) -> tuple[Place, int]:
        """Where kernels reach a DRAM channel, and the address of its first byte there."""
        group, channel = divmod(number, DRAM_CHANNELS)
        return self.dram_groups[group][self.arch.bank_ports[number]], channel * self.arch.dram_bytes

    def virtual(self, pe: PE) -> tuple[int, int]:
        """The coordinates that kernels use for a worker, on either NoC."""
        return FIRST_VIRTUAL + pe[0], FIRST_VIRTUAL + pe[1]

    def following(self, place: Place, noc: int, leg: int) -> Place:
        """The next router. NoC 0 goes right on leg 0 and then down, and NoC 1 up and then left."""
        across, down = (((1, 0), (0, 1)), ((0, -1), (-1, 0)))[noc][leg]
        return (place[0] + across) % self.arch.columns, (place[1] + down) % self.arch.rows
