"""Where a circuit's ports, registers and small memories lie.

A circuit's state is a list of 16-bit cells. Several copies of it are simulated together, one in
each lane, and then each cell is a vector: cell `c` of lane `l` is the halfword at `c * lanes + l`.
"""

from collections.abc import Mapping
from typing import NamedTuple

from waferlab.cosim.rtl.engine.compiler.words import MACHINE_BITS, ones

CELL_BITS = 16
CELLS_IN_A_CHUNK = 8  # what the harness moves between a lane and a link at once


class Slot(NamedTuple):
    """A value of `width` bits from `cell` on, lowest first. A flag's cell is all ones, or zero.

    A memory has `depth` rows, which are `stride` cells apart, and after them one row of zeros.
    A `passing` value is a port's. It lasts for one call, and its cells are in the scratch area.
    """

    cell: int
    width: int
    is_flag: bool = False
    passing: bool = False
    depth: int = 0
    stride: int = 0


def cells_for(width: int) -> int:
    """A whole number of a machine's own integers, so that each takes one load."""
    if width > MACHINE_BITS:
        return -(-width // MACHINE_BITS) * MACHINE_BITS // CELL_BITS
    return 1 << ((width - 1) // CELL_BITS).bit_length()


def chunks_for(width: int) -> int:
    return -(-width // (CELL_BITS * CELLS_IN_A_CHUNK))


class Cells:
    """Hands out cells in order: those of the state, and those that are `passing`."""

    def __init__(self, lanes: int) -> None:
        self._lanes = lanes
        self.count = self.passing = 0
        self.places: dict[str, Slot] = {}
        self.bundled: dict[str, tuple[str, int]] = {}  # a port's bundle, and its first bit there
        self.initial: dict[int, int] = {}  # the cells that are not zero after reset

    def add(self, name: str, width: int, initial: tuple[int, ...] = (), depth: int = 0) -> Slot:
        size, is_flag = cells_for(width), width == 1 and not depth and self._lanes > 1
        for row, value in enumerate(initial):
            for at in range(size):
                if part := (-value if is_flag else value) >> at * CELL_BITS & ones(CELL_BITS):
                    self.initial[self.count + row * size + at] = part
        self.places[name] = Slot(self.count, width, is_flag, False, depth, size * bool(depth))
        self.count += size * (depth + 1)
        return self.places[name]

    def add_passing(self, name: str, width: int, *, may_be_flag: bool = True) -> None:
        self.places[name] = Slot(self.passing, width, may_be_flag and width == 1, passing=True)
        self.passing += cells_for(width)

    def add_bundle(self, name: str, ports: Mapping[str, int]) -> None:
        """Passing ports side by side, in whole chunks."""
        width = 0
        for port, size in ports.items():
            self.bundled[port] = name, width
            width += size
        self.places[name] = Slot(self.passing, width, passing=True)
        self.passing += chunks_for(width) * CELLS_IN_A_CHUNK
