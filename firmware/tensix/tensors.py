"""How a tensor becomes the pages of a buffer."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import PE
from waferlab.firmware.problems.shapes import round_up
from waferlab.firmware.tensix import encodings
from waferlab.firmware.tensix.buffers import Allocator, Bank, Buffer, Kind, Sharding, divide_up
from waferlab.firmware.tensix.commands import TILE_SIDE
from waferlab.firmware.tensix.formats import DataFormat


class Cut(enum.Enum):
    HEIGHT = enum.auto()  # into bands of whole rows
    WIDTH = enum.auto()  # into bands of whole columns
    BLOCK = enum.auto()  # both ways, onto a rectangle of workers


@dataclass(frozen=True)
class Shards:
    """One shard for each worker. In DRAM, the worker (n, 0) stands for bank n.

    Bands go to `workers` in their order. Blocks lie on them as in the tensor, unless `transposed`.
    """

    cut: Cut
    shape: tuple[int, int]  # in elements
    workers: Sequence[PE]
    transposed: bool = False


@dataclass(frozen=True)
class TensorSpec:
    """A tensor lies in memory as a matrix whose rows run along its last dimension.

    A page is a tile if it is `tiled`, and otherwise a row, or as much of one as a shard holds.
    """

    shape: tuple[int, ...]
    format: DataFormat = DataFormat.Float16_b
    tiled: bool = True
    kind: Kind = "dram"
    shards: Shards | None = None

    def __post_init__(self) -> None:
        if min(self.shape, default=0) < 0:
            raise InputError(f"a tensor cannot have the shape {self.shape}")
        if self.format is DataFormat.Bfp8_b and not self.tiled:
            raise InputError("a BFP8 tensor must be tiled")
        self.sharding()

    @property
    def padded_shape(self) -> tuple[int, ...]:
        if not self.tiled:
            return self.shape
        *batch, height, width = self._two_or_more
        return *batch, round_up(height, TILE_SIDE), round_up(width, TILE_SIDE)

    @property
    def page_shape(self) -> tuple[int, int]:
        if self.tiled:
            return TILE_SIDE, TILE_SIDE
        return 1, self.shards.shape[1] if self.shards else max(self._two_or_more[-1], 1)

    @property
    def page_grid(self) -> tuple[int, int]:
        """The matrix's height and width, in pages."""
        *batch, height, width = self._two_or_more
        down, across = self.page_shape
        return prod(batch) * divide_up(height, down), divide_up(width, across)

    @property
    def pages(self) -> int:
        return prod(self.page_grid)

    @property
    def page_bytes(self) -> int:
        if self.tiled:
            return self.format.tile_bytes
        return self.page_shape[1] * self.format.element_bytes

    def allocate(self, allocator: Allocator) -> Buffer:
        return allocator.allocate(self.pages, self.page_bytes, self.kind, self.sharding())

    def encode(self, array: ArrayLike, pad: float = 0) -> bytes:
        """The pages in their order. What the array does not fill holds `pad`."""
        values = encodings.as_values(array, self.format)
        if values.shape != self.shape:
            raise InputError(f"the tensor has the shape {self.shape}, not {values.shape}")
        stored = np.full(self._stored_shape, encodings.as_values(pad, self.format))
        stored[self._logical] = values
        if self.tiled:
            stored = encodings.tilize(stored.reshape(self._matrix_shape))
        return encodings.encode(stored, self.format)

    def decode(self, data: bytes, *, padded: bool = False) -> NDArray[Any]:
        """Floats come as f32. With `padded`, the array has the `padded_shape`."""
        stored = encodings.decode(data, self.format)
        if self.tiled:
            stored = encodings.untilize(stored, *self._matrix_shape)
        stored = stored.reshape(self._stored_shape)
        if padded and self.tiled:
            return stored
        return np.ascontiguousarray(stored[self._logical]).reshape(self.shape)

    def sharding(self) -> Sharding | None:
        if not (shards := self.shards):
            return None
        shape = shards.shape
        if min(shape) < 1 or any(
            side % page for side, page in zip(shape, self.page_shape, strict=True)
        ):
            whole = "tiles" if self.tiled else "elements"
            raise InputError(
                f"a shard must hold one or more whole {whole}, not {shape[0]} x {shape[1]}"
            )
        in_pages = shape[0] // self.page_shape[0], shape[1] // self.page_shape[1]
        down, across = map(divide_up, self.page_grid, in_pages)
        height, width = self._matrix_shape
        cutting = f"shards of {shape[0]} x {shape[1]} cut a {height} x {width} tensor"
        if shards.cut is Cut.HEIGHT and across > 1:
            raise InputError(f"{cutting} across its width, which height sharding does not")
        if shards.cut is Cut.WIDTH and down > 1:
            raise InputError(f"{cutting} across its height, which width sharding does not")
        workers = list(shards.workers)
        if shards.cut is Cut.BLOCK and workers:
            left, top = min(workers)
            workers = [
                (left + row, top + column) if shards.transposed else (left + column, top + row)
                for row in range(down)
                for column in range(across)
            ]
            if missing := sorted({*workers} - {*shards.workers}):
                raise InputError(
                    f"{cutting} into {down} x {across} blocks, "
                    f"but the shards' grid lacks the core {missing[0]}"
                )
        if down * across > len(workers):
            raise InputError(f"{cutting} into {down * across}, for only {len(workers)} cores")
        return Sharding(self.page_grid, in_pages, tuple(map(self._bank, workers)))

    def _bank(self, worker: PE) -> Bank:
        if self.kind == "l1":
            return worker
        if worker[1]:
            raise InputError(f"the banks of DRAM are one row of cores, which lacks {worker}")
        return worker[0]

    @property
    def _two_or_more(self) -> tuple[int, ...]:
        return (1,) * (2 - len(self.shape)) + self.shape

    @property
    def _logical(self) -> tuple[slice, ...]:
        return tuple(map(slice, self._two_or_more))

    @property
    def _stored_shape(self) -> tuple[int, ...]:
        *batch, height, width = self._two_or_more
        return *batch, round_up(height, self.page_shape[0]), round_up(width, self.page_shape[1])

    @property
    def _matrix_shape(self) -> tuple[int, int]:
        return prod(self._stored_shape[:-1]), self._stored_shape[-1]
