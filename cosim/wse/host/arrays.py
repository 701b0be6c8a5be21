"""The user's arrays, checked and turned into what crosses the fabric, and back."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import Indices, Mask, Rect, Where


class Frame:
    """The PEs that a user's [h, w, l] array spans: a rectangle's, or else the whole mesh's."""

    def __init__(self, where: Where, mesh_shape: tuple[int, ...]) -> None:
        self.rect = where if isinstance(where, Rect) else Rect(0, 0, mesh_shape[1], mesh_shape[0])
        self.shape = self.rect.height, self.rect.width
        self.mesh_height = mesh_shape[0]

    def elements(self, array: ArrayLike) -> NDArray[Any]:
        """Check an [h, w, l] or [l] array, and lay it out as a PE does. A broadcast stays one."""
        given = np.asarray(array)
        if given.ndim != 1 and given.shape[:-1] != self.shape:
            height, width = self.shape
            raise InputError(
                f"the array must have shape ({height}, {width}, l), or (l,) to give every PE "
                f"the same, not {given.shape}"
            )
        once = tuple(slice(1 if step == 0 else None) for step in given.strides[:-1])
        laid_out = np.ascontiguousarray(given[once], element_type(given.dtype))
        return np.broadcast_to(laid_out, given.shape)

    def at(self, array: NDArray[Any], x: Indices, y: Indices) -> NDArray[Any]:
        """The part of `array` for each of those PEs."""
        found: NDArray[Any] = self.part(array, self.rect)[y - self.rect.y, x - self.rect.x]
        return found

    def pick(self, array: NDArray[Any], mask: Mask) -> NDArray[Any]:
        """The part of `array` for the PEs of `mask`, in reading order. A flat array stays flat."""
        return array if array.ndim == 1 else array[mask[self.rect.slices]]

    def part(self, array: NDArray[Any], rect: Rect) -> NDArray[Any]:
        """A view of the part of `array` for a rectangle of the mesh."""
        inside = Rect(rect.x - self.rect.x, rect.y - self.rect.y, rect.width, rect.height)
        whole = np.broadcast_to(array, (*self.shape, len(array))) if array.ndim == 1 else array
        return whole[inside.slices]

    def put(self, array: NDArray[Any], mask: Mask, values: NDArray[Any]) -> None:
        """The reverse of `pick`."""
        array[mask[self.rect.slices]] = values


def repeats_along(array: NDArray[Any], axis: int) -> bool:
    """Whether an array gives all rows (0) or all columns (1) the same, without holding copies."""
    return array.ndim == 1 or array.strides[axis] == 0


def element_type(dtype: DTypeLike) -> np.dtype[Any]:
    """`dtype` in a PE's byte order. Numpy's 64-bit defaults are refused: they are rarely meant."""
    given = np.dtype(dtype)
    if given.kind not in "biuf" or given.itemsize > 4:
        raise InputError(
            f"elements must be numbers of at most 32 bits, such as float32 or int16, not {given}"
        )
    return given.newbyteorder("<")


def check_count(count: int) -> int:
    if not isinstance(count, int | np.integer) or count < 0:
        raise InputError(f"count must be a whole number, 0 or more, not {count!r}")
    return int(count)
