"""Converting the user's arrays to the types of a kernel, without losing them."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from waferlab.firmware.errors import InputError


def converted(
    name: str, array: NDArray[Any], dtype: DTypeLike, whole: NDArray[Any] | None = None
) -> NDArray[Any]:
    """Raises InputError unless floats are merely rounded, and integers are kept exactly.

    A float may underflow if that is no more than a rounding of the largest element of the `whole`
    input, so that a Gaussian keeps working though its tails become zeros.
    """
    array = np.asarray(array)
    target: np.dtype[Any] = np.dtype(dtype)
    if np.can_cast(array.dtype, target, "equiv"):
        return np.asarray(array, target)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} holds {array.dtype.name} values, not real numbers")
    with np.errstate(all="ignore"):
        result = array.astype(target)
        back = result.astype(array.dtype)
        if array.dtype.kind == target.kind == "f":
            largest = _largest(array if whole is None else np.asarray(whole))
            allowed = np.finfo(target).eps.astype(array.dtype) * largest
            lost = np.isfinite(array) & (np.abs(back - array) > allowed)
        else:
            # A wrapped sign, or an infinity, can come back as the number that it was.
            lost = (back != array) | ((result < 0) != (array < 0)) | ~np.isfinite(result)
    if lost.any():
        first = np.unravel_index(lost.argmax(), lost.shape)
        raise InputError(
            f"{name} does not fit {target.name}: {name}{[*map(int, first)]} is {array[first]!s}, "
            f"and would become {result[first].item()}. Scale it, or choose a wider type"
        )
    return result


def _largest(array: NDArray[Any]) -> Any:
    return np.abs(array).max(initial=0, where=np.isfinite(array))
