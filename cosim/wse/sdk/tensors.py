"""Host tensors: flat arrays of 32-bit words, and the [h, w, l] arrays that they stand for."""

import math
import operator
from dataclasses import dataclass
from enum import Enum
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.run.messages import site, warn_once
from waferlab.firmware.errors import InputError

Words = NDArray[np.uint32]


class MemcpyDataType(Enum):
    MEMCPY_32BIT = 0
    MEMCPY_16BIT = 1


class MemcpyOrder(Enum):
    ROW_MAJOR = 0
    COL_MAJOR = 1


@dataclass(frozen=True, kw_only=True)
class Mode:
    """The keywords of a memcpy."""

    streaming: bool = False
    data_type: MemcpyDataType = MemcpyDataType.MEMCPY_32BIT
    order: MemcpyOrder = MemcpyOrder.ROW_MAJOR
    nonblock: bool = False

    def __post_init__(self) -> None:
        for name, kind in (("data_type", MemcpyDataType), ("order", MemcpyOrder)):
            if not isinstance(given := getattr(self, name), kind):
                raise InputError(f"{name} must be a {kind.__name__}, not {given!r}")

    @property
    def element(self) -> type[np.uint16 | np.uint32]:
        """What each word becomes on a PE. A stream's wavelets are always whole."""
        is_narrow = self.data_type is MemcpyDataType.MEMCPY_16BIT and not self.streaming
        return np.uint16 if is_narrow else np.uint32

    @property
    def column_major(self) -> bool:
        return self.order is MemcpyOrder.COL_MAJOR

    @property
    def _numpy_order(self) -> Literal["C", "F"]:
        return "F" if self.column_major else "C"

    def unpack(self, tensor: NDArray[Any], shape: tuple[int, int, int]) -> NDArray[Any]:
        """The [h, w, l] elements that a host tensor holds."""
        check_tensor(tensor, shape)
        words = np.ravel(tensor).view(np.uint32).reshape(shape, order=self._numpy_order)
        elements = words.astype(self.element)
        if elements.itemsize == 2 and _have_high_halves(words):
            warn_once(
                "a copy of MEMCPY_16BIT drops the high half of each word, and this tensor has data "
                f"there: put 16-bit values in the low halves, as sdk_utils.memcpy_view does{site()}"
            )
        return elements

    def pack(self, elements: NDArray[Any], tensor: NDArray[Any]) -> None:
        """The reverse of `unpack`."""
        tensor.view(np.uint32)[...] = elements.ravel(self._numpy_order).reshape(tensor.shape)


def _have_high_halves(words: Words) -> bool:
    """Other than zeros, or the sign of a 16-bit integer."""
    return bool(((words > 0xFFFF) & (words < 0xFFFF_8000)).any())


def check_tensor(tensor: object, shape: tuple[int, int, int], written: bool = False) -> None:
    if not isinstance(tensor, np.ndarray):
        raise InputError(f"the host tensor must be a numpy array, not {type(tensor).__name__}")
    if tensor.itemsize != 4 or not tensor.dtype.isnative:
        raise InputError(
            f"the host tensor must have 32-bit elements, not {tensor.dtype}: "
            "16-bit data goes in their low halves, as by sdk_utils.memcpy_view"
        )
    if tensor.size != math.prod(shape):
        height, width, length = shape
        raise InputError(
            f"the host tensor has {tensor.size:,} elements, but {width} x {height} PEs "
            f"with {length:,} each need {math.prod(shape):,}"
        )
    if written and not tensor.flags.writeable:
        raise InputError("the host tensor is read-only")


def whole(name: str, value: Any, lowest: int = 0) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        number = lowest - 1
    if number < lowest:
        raise InputError(f"{name} must be a whole number from {lowest}, not {value!r}")
    return number
