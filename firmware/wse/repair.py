"""Makes a perfect grid from a mesh with spare columns and dead tiles.

Each row skips some of its tiles, so a PE lies east of its own column by its *shift*. A link reaches
`reach` columns further than usual, so neighbours' shifts differ by no more than that. Every such
rule only ever forces a shift up. So raising shifts until all hold gives the least that do, and if
those need too many spares there is no repair at all.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware.errors import InputError, RunError
from waferlab.firmware.grid import MAX_MESH_SIDE, Indices, Mask

MAX_SPARES, MAX_REACH = 256, 8


class Unrepairable(RunError):
    """No choice of tiles makes a perfect grid."""


@dataclass(frozen=True, eq=False)
class Repair:
    """`columns[y, x]` is the physical column of PE (x, y). `dead` marks tiles, as [y, column]."""

    columns: Indices
    dead: Mask
    reach: int = 1

    @property
    def spares(self) -> int:
        return int(self.dead.shape[1] - self.columns.shape[1])

    @property
    def spares_used(self) -> int:
        return int(self.columns.max() + 1 - self.columns.shape[1])

    def skipped(self) -> Mask:
        """The tiles that are no PE, as [y, column]: the mesh's fuses."""
        skipped = np.ones(self.dead.shape, bool)
        np.put_along_axis(skipped, self.columns, False, axis=1)
        return skipped


def check_sizes(width: int, height: int, spares: int, reach: int) -> None:
    for name, value, lowest, highest in (
        ("width", width, 1, MAX_MESH_SIDE),
        ("height", height, 1, MAX_MESH_SIDE),
        ("spares", spares, 0, MAX_SPARES),
        ("reach", reach, 1, MAX_REACH),
    ):
        if not lowest <= value <= highest:
            raise InputError(f"{name} must be {lowest} to {highest}, not {value}")


def find_repair(
    width: int, height: int, spares: int, dead: Iterable[tuple[int, int]], reach: int = 1
) -> Repair:
    """A `width` x `height` grid among `width + spares` columns. `dead` has each (column, y)."""
    check_sizes(width, height, spares, reach)
    mask = np.zeros((height, width + spares), bool)
    for x, y in dead:
        if not (0 <= x < width + spares and 0 <= y < height):
            raise InputError(f"({x}, {y}) is outside the {width + spares} x {height} tiles")
        mask[y, x] = True
    rows, columns = np.nonzero(mask)
    starts = least_shifts(width, height, spares, columns, rows, reach)
    if (short := np.flatnonzero(starts[-1] < width)).size:
        raise Unrepairable(_reason(mask, int(short[0]), spares, reach))
    steps = np.zeros((height, width + 1), np.int64)
    np.add.at(steps, (np.arange(height), starts[1:]), 1)
    return Repair(np.arange(width) + steps.cumsum(axis=1)[:, :width], mask, reach)


def least_shifts(
    width: int, height: int, spares: int, columns: Indices, rows: Indices, reach: int
) -> NDArray[np.int64]:
    """[s, y] is the first x of that row whose shift is s or more, or else `width`.

    s runs to `spares` + 1, and the search stops if any row gets that far.
    """
    starts = np.full((spares + 2, height), width)
    starts[0] = 0
    landing = columns - np.arange(spares + 1)[:, None]  # the x that each shift puts on each defect
    while (starts[-1] == width).all():
        theirs = starts[:, rows]
        shifts, defects = np.nonzero((theirs[:-1] <= landing) & (landing < theirs[1:]))
        if not shifts.size:
            break
        np.minimum.at(starts, (shifts + 1, rows[defects]), landing[shifts, defects])
        for shift in range(shifts.max() + 1, 1, -1):
            own, near = starts[shift], starts[max(shift - reach, 0)]
            np.minimum(starts[shift - 1], own, out=starts[shift - 1])
            np.minimum(near, np.where(own < width, np.maximum(own - 1, 0), width), out=near)
            np.minimum(near[1:], own[:-1], out=near[1:])
            np.minimum(near[:-1], own[1:], out=near[:-1])
    return starts


def _reason(dead: Mask, y: int, spares: int, reach: int) -> str:
    if (count := int(dead[y].sum())) > spares:
        return f"row {y} has {count} dead tile{'s' * (count > 1)}, but only {spares} to spare"
    runs = np.flatnonzero(np.convolve(dead[y], np.ones(reach + 1), "valid") > reach)
    if runs.size:
        return (
            f"in row {y}, the tiles from column {runs[0]} to {runs[0] + reach} are all dead, "
            f"and a link steps over at most {reach}"
        )
    return (
        f"row {y} has only {count} dead, but it must also shift to stay within {reach} of the rows "
        f"beside it, and then needs more than its {spares} spares"
    )


def yields(
    width: int, height: int, spares: int, per_tile: float, *, reach: int, trials: int, seed: int
) -> list[float]:
    """For 0 to `spares` spare columns, the share of random meshes that can be repaired.

    A tile has `per_tile` defects on average, and any one kills it.
    """
    check_sizes(width, height, spares, reach)
    random, needed = np.random.default_rng(seed), []
    for _ in range(trials):
        columns, rows = random_defects(width + spares, height, per_tile, random)
        starts = least_shifts(width, height, spares, columns, rows, reach)
        needed.append((starts[1:] < width).any(axis=1).sum())
    return [float(np.mean(np.array(needed) <= each)) for each in range(spares + 1)]


def random_defects(
    columns: int, rows: int, per_tile: float, random: np.random.Generator
) -> tuple[Indices, Indices]:
    count = random.poisson(per_tile * columns * rows)
    return random.integers(columns, size=count), random.integers(rows, size=count)
