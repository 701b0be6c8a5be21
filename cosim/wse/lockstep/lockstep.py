"""Checks a whole mesh against the model, one cycle at a time."""

from collections.abc import Mapping

import numpy as np

from waferlab.cosim.run.failures import Mismatch
from waferlab.cosim.wse.backend import Bytes
from waferlab.cosim.wse.lockstep.fabric import Links
from waferlab.cosim.wse.lockstep.scoreboard import Scoreboard
from waferlab.cosim.wse.lockstep.tile import TileCheck
from waferlab.cosim.wse.model.mesh import Mesh
from waferlab.firmware.wse.arch import Arch

SHOWN_BYTES = 8


class Lockstep:
    """Follows a mesh from reset, and raises `Mismatch` at the first difference. It does no I/O."""

    def __init__(self, arch: Arch, width: int, height: int) -> None:
        self.mesh = Mesh(arch, width, height)
        self._links: Links = {}
        self._tiles = {
            pe: TileCheck(Scoreboard(self.mesh, tile), self._links)
            for pe, tile in self.mesh.tiles.items()
        }
        self._bytes_checked = 0

    @property
    def checked(self) -> int:
        """The values compared so far. Memory counts in 32-bit words."""
        return self._bytes_checked // 4 + sum(
            each.scoreboard.checked for each in self._tiles.values()
        )

    def step(self, cycle: int, traces: Mapping[tuple[int, int], int]) -> None:
        """Take one cycle's trace words, by (x, y). A PE that is asleep may be left out."""
        self.mesh.cycle = cycle
        for pe, word in traces.items():
            self._tiles[pe].begin(word)
        for pe, word in traces.items():
            self._tiles[pe].finish(word)
        if self._links:
            (tile, side), wavelet = self._links.popitem()
            scoreboard, what = self._tiles[tile.x, tile.y].scoreboard, f"the link from {side.name}"
            raise scoreboard.wavelet_mismatch(
                what, scoreboard.describe(wavelet), "no wavelet", wavelet
            )

    def all_asleep(self, cycle: int, *, hold: bool | None = None) -> None:
        """Check that the model has nothing to do either. `hold` is by default as last traced."""
        self.mesh.cycle = cycle
        for tile in self._tiles.values():
            tile.check_asleep(hold)

    def poke(self, x: int, y: int, address: int, data: Bytes) -> None:
        """Mirror a backdoor write: one PE's bytes, or (rows, columns, bytes) from (x, y)."""
        self.mesh.poke(x, y, address, np.array(data, ndmin=3))

    def check_memory(self, cycle: int, x: int, y: int, address: int, data: Bytes) -> None:
        """Compare what the backdoor read, shaped as for `poke`."""
        actual = np.array(data, ndmin=3)
        expected = self.mesh.peek(x, y, address, actual.shape)
        if not np.array_equal(expected, actual):
            row, column, offset = np.argwhere(expected != actual)[0].tolist()
            place = row, column, slice(offset, offset + SHOWN_BYTES)
            what = f"the bytes from {address + offset:#06x}"
            wanted, found = (each[place].tobytes().hex(" ") for each in (expected, actual))
            raise Mismatch(cycle, (x + column, y + row), what, wanted, found, None)
        self._bytes_checked += actual.size
