"""A rectangle of tiles, and the backdoor to their memories."""

import numpy as np

from waferlab.cosim.wse.backend import Bytes
from waferlab.cosim.wse.model.tile import Tile
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import MAX_MESH_SIDE
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import COMPASS, Direction, direction_mask


class Mesh:
    def __init__(self, arch: Arch, width: int, height: int) -> None:
        if not (1 <= width <= MAX_MESH_SIDE and 1 <= height <= MAX_MESH_SIDE):
            raise InputError(f"a mesh's sides must be 1 to {MAX_MESH_SIDE}, not {width} x {height}")
        self.arch, self.width, self.height = arch, width, height
        self.cycle = 0
        self.tiles = {
            (x, y): Tile(arch, x, y, self._edges(x, y), lambda: self.cycle)
            for y in range(height)
            for x in range(width)
        }

    def neighbour(self, tile: Tile, side: Direction) -> Tile | None:
        dx, dy = side.step
        return self.tiles.get((tile.x + dx, tile.y + dy))

    def poke(self, x: int, y: int, address: int, data: Bytes) -> None:
        for (row, column), window in self._windows(x, y, address, data.shape).items():
            window[:] = data[row, column]

    def peek(self, x: int, y: int, address: int, shape: tuple[int, ...]) -> Bytes:
        data = np.empty(shape, np.uint8)
        for (row, column), window in self._windows(x, y, address, shape).items():
            data[row, column] = window
        return data

    def _contains(self, x: int, y: int) -> bool:
        return 0 <= x < self.width and 0 <= y < self.height

    def _edges(self, x: int, y: int) -> int:
        return direction_mask(
            side for side in COMPASS if not self._contains(x + side.step[0], y + side.step[1])
        )

    def _windows(
        self, x: int, y: int, address: int, shape: tuple[int, ...]
    ) -> dict[tuple[int, int], Bytes]:
        rows, columns, length = shape
        if not (0 <= x <= self.width - columns and 0 <= y <= self.height - rows):
            raise InputError(
                f"{columns} x {rows} PEs from {(x, y)} do not fit a mesh of "
                f"{self.width} x {self.height}"
            )
        if not self.tiles[0, 0].memory.bounds(address, length):
            raise InputError(
                f"{length} bytes from address {address:#x} are not all in SRAM or the cache"
            )
        return {
            (row, column): self.tiles[x + column, y + row].memory.bytes[address : address + length]
            for row in range(rows)
            for column in range(columns)
        }
