"""A mesh shared among processes. Each runs the same host program, and holds a band of rows."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.run.mpi import Trade, World
from waferlab.cosim.wse.backends.tiled.mesh import Band, Progress
from waferlab.firmware.errors import InputError, RunError
from waferlab.firmware.wse.fabric import NORTH, SOUTH


class Ranks:
    """Those of `world`, which share one mesh."""

    def __init__(self, world: World) -> None:
        self.world, self.gather = world, world.gather
        self._given: list[int] = []  # a checksum of each array since the last meeting

    def own_rows(self, height: int) -> range:
        rank, size = self.world.rank, self.world.size
        if size > height:
            raise InputError(
                f"{size} ranks are too many for a mesh of height {height}: each needs a row"
            )
        return range(height * rank // size, height * (rank + 1) // size)

    def must_agree(self, array: NDArray[Any]) -> None:
        """Have the next meeting fail if the ranks were given unlike values: each keeps a part."""
        if self.world.size > 1:
            unrepeated = array[tuple(slice(None if step else 1) for step in array.strides)]
            flags: Any = ["external_loop", "buffered", "zerosize_ok"]
            checksum = 0
            # In pieces, since a rank may have no memory for a copy of it all.
            for piece in np.nditer(unrepeated, flags, order="C"):
                checksum = zlib.crc32(np.ascontiguousarray(piece).data, checksum)
            self._given.append(checksum)

    @contextmanager
    def together(self, topic: str) -> Iterator[None]:
        """A step that each rank takes on its own band. A `RunError` on any is raised on all."""
        if self.world.size == 1:
            yield
            return
        failure = None
        try:
            yield
        except RunError as error:
            failure = error
        met = self.world.meet(self._with_given(topic), [failure is not None])
        self._raise_first(failure, [failed for (failed,) in met])

    def advance(
        self, band: Band, time: int, hold: bool, cycles: int, work: int, wavelets: int
    ) -> Progress:
        """`Band.advance` for the whole mesh. Between ranks that is one cycle, and one meeting."""
        if self.world.size == 1:
            return band.advance(time, hold, cycles, work, wavelets)
        done, failure = Progress(), None
        try:
            done = band.advance(time, hold, 1, work, wavelets)
        except RunError as error:
            failure = error
        figures = self._swap_borders(band, f"cycle {time} {hold}", [failure is not None, *done])
        failed, counted, *others = zip(*figures, strict=True)
        self._raise_first(failure, list(failed))
        return Progress(max(counted), *map(sum, others))

    def show_borders(self, band: Band) -> None:
        """Show each band the rows next to it, after tiles have changed other than by `advance`."""
        self._swap_borders(band, "borders", [])

    def _with_given(self, topic: str) -> str:
        given, self._given = self._given, []
        return f"{topic} {given}"

    def _swap_borders(self, band: Band, topic: str, figures: list[int]) -> list[list[int]]:
        world, trades = self.world, {}
        for side, rank in ((NORTH, world.rank - 1), (SOUTH, world.rank + 1)):
            if 0 <= rank < world.size:
                faces = band.border(side)
                trades[side] = Trade(rank, faces, np.empty_like(faces))
        table = world.meet(self._with_given(topic), figures, list(trades.values()))
        for side, trade in trades.items():
            band.set_border(side, trade.taken)
        return table

    def _raise_first(self, own: RunError | None, failed: list[int]) -> None:
        if any(failed):
            first, world = failed.index(True), self.world
            text = f"{own} (rank {first} of {world.size})" if first == world.rank else ""
            raise RunError(world.gather(np.frombuffer(text.encode(), np.uint8)).tobytes().decode())
