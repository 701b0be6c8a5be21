"""A mesh shared among processes. Each runs the same host program, and holds a band of rows."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.run.mpi import Trade, world
from waferlab.cosim.wse.backends.tiled.library import Grid, Progress
from waferlab.firmware.errors import InputError, RunError
from waferlab.firmware.wse.fabric import NORTH, SOUTH

_GIVEN: list[int] = []  # a checksum of each array since the last meeting


def must_agree(array: NDArray[Any]) -> None:
    """Have the next meeting fail if the ranks were given different values, as each keeps a part."""
    if world.size > 1:
        unrepeated = array[tuple(slice(None if step else 1) for step in array.strides)]
        checksum = 0
        # In pieces, since a rank may have no memory for a copy of it all.
        for piece in np.nditer(unrepeated, ["external_loop", "buffered", "zerosize_ok"], order="C"):
            checksum = zlib.crc32(np.ascontiguousarray(piece).data, checksum)
        _GIVEN.append(checksum)


def _with_given(topic: str) -> str:
    topic = f"{topic} {_GIVEN}"
    _GIVEN.clear()
    return topic


def own_rows(height: int) -> range:
    if world.size > height:
        raise InputError(
            f"{world.size} ranks are too many for a mesh of height {height}: each needs a row"
        )
    return range(height * world.rank // world.size, height * (world.rank + 1) // world.size)


@contextmanager
def together(topic: str) -> Iterator[None]:
    """A step that each rank takes on its own band. A `RunError` on any is raised on all."""
    if world.size == 1:
        yield
        return
    failure = None
    try:
        yield
    except RunError as error:
        failure = error
    met = world.meet(_with_given(topic), [failure is not None])
    _raise_first(failure, [failed for (failed,) in met])


def advance(grid: Grid, time: int, hold: bool, cycles: int, work: int, wavelets: int) -> Progress:
    """`Grid.advance` for the whole mesh. Between ranks that is one cycle, and one meeting."""
    if world.size == 1:
        return grid.advance(time, hold, cycles, work, wavelets)
    done, failure = Progress(), None
    try:
        done = grid.advance(time, hold, 1, work, wavelets)
    except RunError as error:
        failure = error
    figures = _swap_borders(grid, f"cycle {time} {hold}", [failure is not None, *done])
    failed, counted, *others = zip(*figures, strict=True)
    _raise_first(failure, list(failed))
    return Progress(max(counted), *map(sum, others))


def show_borders(grid: Grid) -> None:
    """Show each band the rows next to it, after tiles have changed other than by `advance`."""
    _swap_borders(grid, "borders", [])


def _swap_borders(grid: Grid, topic: str, figures: list[int]) -> list[list[int]]:
    trades = {}
    for side, rank in ((NORTH, world.rank - 1), (SOUTH, world.rank + 1)):
        if 0 <= rank < world.size:
            faces = grid.border(side)
            trades[side] = Trade(rank, faces, np.empty_like(faces))
    table = world.meet(_with_given(topic), figures, list(trades.values()))
    for side, trade in trades.items():
        grid.set_border(side, trade.taken)
    return table


def _raise_first(own: RunError | None, failed: list[int]) -> None:
    if any(failed):
        first = failed.index(True)
        text = f"{own} (rank {first} of {world.size})" if first == world.rank else ""
        raise RunError(world.gather(np.frombuffer(text.encode(), np.uint8)).tobytes().decode())
