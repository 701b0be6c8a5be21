"""Helpers for the 32-bit words in which all data crosses to and from the host."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from waferlab.firmware.errors import InputError


def memcpy_view(arr: NDArray[Any], datatype: DTypeLike) -> NDArray[Any]:
    """A view of the low 8, 16 or 32 bits of each word, through which they can be written too."""
    element = np.dtype(datatype)
    if arr.itemsize != 4 or element.itemsize not in (1, 2, 4):
        raise InputError(
            f"memcpy_view takes 32-bit words and a type of 8, 16 or 32 bits, "
            f"not {arr.dtype} and {element}"
        )
    return arr[..., None].view(element)[..., 0]


def input_array_to_u32(
    np_arr: NDArray[Any], sentinel: int | None, fast_dim_sz: int
) -> NDArray[np.uint32]:
    """A word for each element. With a `sentinel`, 16 bits get their index above them."""
    flat = np.ravel(np_arr)
    if flat.itemsize not in (2, 4):
        raise InputError(f"input_array_to_u32 takes elements of 16 or 32 bits, not {flat.dtype}")
    words = flat.view(f"u{flat.itemsize}").astype(np.uint32)
    if sentinel and flat.itemsize == 2:
        if fast_dim_sz < 1:
            raise InputError(f"fast_dim_sz must be at least 1, not {fast_dim_sz}")
        words |= (np.arange(len(words)) % fast_dim_sz).astype(np.uint32) << 16
    return words


def calculate_cycles(timestamp_buf: NDArray[Any]) -> np.int64:
    """The cycles between two timestamps that lie, one after the other, in three words."""
    words = np.ravel(timestamp_buf)
    if words.itemsize != 4 or len(words) < 3:
        raise InputError(
            f"calculate_cycles takes three 32-bit words, not {len(words)} of {words.dtype}"
        )
    both = words[:3].tobytes()
    return np.int64(int.from_bytes(both[6:], "little") - int.from_bytes(both[:6], "little"))
