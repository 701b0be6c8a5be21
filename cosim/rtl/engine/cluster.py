"""Grids that are joined by cables, and run side by side on threads or on MPI ranks."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from waferlab.cosim.rtl.engine.grid import NO_SPOTS, Bytes, Grid, SavedGrid, face_bytes
from waferlab.cosim.run.mpi import Trade, World
from waferlab.firmware.errors import InputError

_LONGEST_LEAP = 4096  # cycles


class End(NamedTuple):
    grid: int
    tiles: ArrayLike
    face: str


class Cable(NamedTuple):
    """What the tiles at one end show in a cycle, those at the other read `latency` cycles later.

    That holds both ways, so back-pressure arrives late too: the tiles should count credits.
    """

    one: End
    other: End
    latency: int


class _Plug:
    """An end whose grid is in this process."""

    def __init__(self, grid: Grid, end: End, latency: int) -> None:
        self.feeds, self.taps = grid.feeds(end.tiles, end.face), grid.taps(end.tiles, end.face)
        self.coming = np.zeros((latency, face_bytes(self.feeds)), np.uint8)  # a row for each cycle


class Cluster:
    """No grid can hear from another sooner than a cable's latency, so each runs that long alone.

    With `ranks`, grid `n` belongs to rank `n % ranks.size`, and `grids` has just this rank's.
    """

    def __init__(
        self, grids: Mapping[int, Grid], cables: Sequence[Cable], ranks: World | None = None
    ) -> None:
        self.grids, self._cables, self._ranks = grids, cables, ranks or World()
        if (shortest := min((cable.latency for cable in cables), default=_LONGEST_LEAP)) < 1:
            raise InputError(f"a cable's latency must be at least 1 cycle, not {shortest}")
        self._leap = min(shortest, _LONGEST_LEAP)
        named = {*grids, *(end.grid for cable in cables for end in cable[:2])}
        if set(grids) != (own := {each for each in named if self._owner(each) == self._ranks.rank}):
            raise InputError(f"this process must have the grids {sorted(own)}, not {sorted(grids)}")
        # By the cable's number, and which of its ends.
        self._plugs = {
            (number, side): _Plug(grids[end.grid], end, cable.latency)
            for number, cable in enumerate(cables)
            for side, end in enumerate(cable[:2])
            if end.grid in grids
        }
        self._check_ends()

    def run(self, cycles: int) -> int:
        """Returns the cycles up to the last in which a tile was awake."""
        awake = 0
        with ThreadPoolExecutor(max(1, len(self.grids))) as threads:
            for start in range(0, cycles, self._leap):
                leap = min(self._leap, cycles - start)
                results = list(threads.map(self._run_alone, self.grids, [leap] * len(self.grids)))
                shown = {key: faces for _, own in results for key, faces in own.items()}
                latest = self._exchange(shown, max((own for own, _ in results), default=0), leap)
                awake = start + latest if latest else awake
        return awake

    def save(self) -> tuple[dict[int, SavedGrid], list[Bytes]]:
        grids = {number: grid.save() for number, grid in self.grids.items()}
        return grids, [plug.coming for plug in self._plugs.values()]

    def restore(self, saved: tuple[dict[int, SavedGrid], list[Bytes]]) -> None:
        for number, grid in self.grids.items():
            grid.restore(saved[0][number])
        for plug, coming in zip(self._plugs.values(), saved[1], strict=True):
            plug.coming = coming

    def _owner(self, grid: int) -> int:
        return grid % self._ranks.size

    def _end(self, number: int, side: int) -> End:
        return self._cables[number].other if side else self._cables[number].one

    def _check_ends(self) -> None:
        sizes = [
            (*key, face_bytes(each.taps), face_bytes(each.feeds))
            for key, each in self._plugs.items()
        ]
        table = self._ranks.gather(np.array(sizes, np.int64).reshape(-1, 4)).tolist()
        known = {(number, side): (shown, read) for number, side, shown, read in table}
        for number in range(len(self._cables)):
            if known[number, 0] != known[number, 1][::-1]:
                raise InputError(f"the two ends of cable {number} do not fit each other")

    def _run_alone(self, grid: int, cycles: int) -> tuple[int, dict[tuple[int, int], Bytes]]:
        plugs = {key: plug for key, plug in self._plugs.items() if self._end(*key).grid == grid}
        fed = [np.zeros((cycles, 0), np.uint8), *(plug.coming[:cycles] for plug in plugs.values())]
        awake, tapped = self.grids[grid].run(
            cycles,
            feeds=_joined([plug.feeds for plug in plugs.values()]),
            fed=np.hstack(fed),
            taps=_joined([plug.taps for plug in plugs.values()]),
        )
        ends = np.cumsum([face_bytes(plug.taps) for plug in plugs.values()], dtype=int)
        parts = map(np.ascontiguousarray, np.split(tapped, ends, axis=1))
        return awake, dict(zip(plugs, parts, strict=False))

    def _exchange(self, shown: dict[tuple[int, int], Bytes], awake: int, cycles: int) -> int:
        """Puts what was shown on the cables. Returns the greatest `awake` of all ranks."""
        arrived, trades = {}, []
        for (number, side), plug in self._plugs.items():
            if (number, 1 - side) in shown:
                arrived[plug] = shown[number, 1 - side]
            else:
                arrived[plug] = np.empty_like(plug.coming[:cycles])
                rank = self._owner(self._end(number, 1 - side).grid)
                trades.append(Trade(rank, shown[number, side], arrived[plug]))
        met = self._ranks.meet(f"cables {cycles}", [awake], trades)
        for plug, faces in arrived.items():
            plug.coming = np.vstack([plug.coming[cycles:], faces])
        return max(each for (each,) in met)


def _joined(spots: list[NDArray[Any]]) -> NDArray[Any]:
    return np.concatenate([NO_SPOTS, *spots])
