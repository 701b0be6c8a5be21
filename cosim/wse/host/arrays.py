"""Checking the user's arrays, and laying them out as a PE does."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import Rect


def elements(array: ArrayLike, rect: Rect) -> NDArray[Any]:
    """From an [h, w, l] array for the PEs of `rect`, or an [l] one. A broadcast stays one."""
    given = np.asarray(array)
    if given.ndim != 1 and given.shape[:-1] != (rect.height, rect.width):
        raise InputError(
            f"the array must have shape ({rect.height}, {rect.width}, l), or (l,) to give every PE "
            f"the same, not {given.shape}"
        )
    once = tuple(slice(1 if step == 0 else None) for step in given.strides[:-1])
    laid_out = np.ascontiguousarray(given[once], element_type(given.dtype))
    return np.broadcast_to(laid_out, given.shape)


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
