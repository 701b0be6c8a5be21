"""Sets of PEs: rectangles, masks, and how to name them in a message."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware.errors import InputError

Mask = NDArray[np.bool_]  # indexed [y, x]
Indices = NDArray[np.intp]
PE = tuple[int, int]  # (x, y)

MAX_MESH_SIDE = 2048  # so that a coordinate fits 11 bits
RANGES_NAMED = 4


class Rect(NamedTuple):
    """The PEs from column `x` and row `y`, eastwards and southwards."""

    x: int
    y: int
    width: int = 1
    height: int = 1

    @property
    def slices(self) -> tuple[slice, slice]:
        """The rectangle as an index into an array that is laid out [y, x]."""
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)


Where = Rect | Mask | None  # None is the whole mesh


def select(where: Where, width: int, height: int) -> Mask:
    """`where` as a new mask over a mesh."""
    if where is None:
        return np.ones((height, width), bool)
    if isinstance(where, Rect):
        if not all(isinstance(each, int | np.integer) for each in where):
            raise InputError(f"{where} must be made of whole numbers")
        if min(where) < 0 or where.x + where.width > width or where.y + where.height > height:
            raise InputError(f"{where} does not lie within the {width} x {height} mesh")
        mask = np.zeros((height, width), bool)
        mask[where.slices] = True
        return mask
    mask = np.array(where)
    if mask.dtype != bool or mask.shape != (height, width):
        raise InputError(
            f"where must be a Rect or a boolean mask of shape {(height, width)}, "
            f"not {mask.dtype} of shape {mask.shape}"
        )
    return mask


def row_runs(values: NDArray[np.generic]) -> tuple[Indices, Indices, Indices]:
    """(y, first x, last x) of each run of one non-zero value along a row, in reading order."""
    padded = np.pad(values, ((0, 0), (1, 1)))
    changes = padded[:, 1:] != padded[:, :-1]
    wanted = values.astype(bool)
    y, first = np.nonzero(changes[:, :-1] & wanted)
    return y, first, np.nonzero(changes[:, 1:] & wanted)[1]


def rectangles(mask: Mask) -> Indices:
    """Rows of (x, y, width, height) that tile a mask, in reading order."""
    y, first, last = row_runs(mask)
    order = np.lexsort((y, last, first))
    y, first, last = y[order], first[order], last[order]
    stacked = np.zeros(len(y), bool)
    stacked[1:] = (np.diff(first) == 0) & (np.diff(last) == 0) & (np.diff(y) == 1)
    tops = np.flatnonzero(~stacked)
    heights = np.diff(tops, append=len(y))
    found = np.column_stack([first[tops], y[tops], (last - first + 1)[tops], heights])
    return found[np.lexsort((found[:, 0], found[:, 1]))]


def bounds(mask: Mask) -> Rect:
    """The smallest rectangle that holds every PE of a mask that is not empty."""
    xs, ys = (np.flatnonzero(mask.any(axis=axis)).tolist() for axis in (0, 1))
    return Rect(xs[0], ys[0], xs[-1] - xs[0] + 1, ys[-1] - ys[0] + 1)


def describe(mask: Mask) -> str:
    """Name some PEs in few words, such as `PE (1, 0)` or `PEs (0..3, 2), (0, 3)`."""

    def span(first: int, count: int) -> str:
        return str(first) if count == 1 else f"{first}..{first + count - 1}"

    named = rectangles(mask)[:RANGES_NAMED].tolist()
    total = int(mask.sum())
    others = total - sum(width * height for _, _, width, height in named)
    ranges = ", ".join(f"({span(x, width)}, {span(y, height)})" for x, y, width, height in named)
    return f"{'PE' if total == 1 else 'PEs'} {ranges}" + (f" and {others:,} more" if others else "")
