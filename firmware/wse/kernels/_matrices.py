"""What the kernels on matrices share: element types, padding, placement and rounding."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.kernel import Expected, Job, Setting, one_of

DTYPES: dict[str, np.dtype[Any]] = {"f32": np.dtype(np.float32), "f16": np.dtype(np.float16)}


def dtype_setting(leader: str) -> Setting:
    return Setting(f"f32 or f16; by default f16 only if {leader} is", one_of(*DTYPES))


def dtype_of(job: Job, leader: str) -> np.dtype[Any]:
    is_half = leader in job.inputs and job.inputs[leader].dtype.type is np.float16
    return DTYPES[job.settings.get("dtype") or ("f16" if is_half else "f32")]


def multiply_add(dtype: np.dtype[Any]) -> str:
    return "fmach" if dtype.itemsize == 2 else "fmacs"


def product_shape(job: Job, left: str, right: str) -> tuple[int, int, int]:
    """The rows, depth and columns of a product of two inputs."""
    first, second = job.inputs[left].shape, job.inputs[right].shape
    if len(first) != 2 or len(second) != 2 or first[1] != second[0] or 0 in first + second:
        raise InputError(
            f"{left} and {right} must be matrices that can be multiplied, not {first} and {second}"
        )
    return first[0], first[1], second[1]


def share(total: int, pes: int) -> int:
    """The most that one PE gets."""
    return max(1, -(-total // pes))


def round_up(value: int, multiple: int) -> int:
    return value + -value % multiple


def padded(array: NDArray[Any], *shape: int) -> NDArray[Any]:
    """With zeros after it on each axis."""
    whole = np.zeros(shape, array.dtype)
    whole[tuple(map(slice, array.shape))] = array
    return whole


class Placing(NamedTuple):
    """Sums start at multiples of `alignment`, and what is added to them `skew` bytes past one."""

    alignment: int
    skew: int = 0

    def defines(self) -> dict[str, int]:
        return {"ALIGNMENT": self.alignment, "SKEW": self.skew}


def best_placing(job: Job, element: int, end: Callable[[Placing], int], what: str) -> Placing:
    """The one with the fewest bank conflicts whose `end` lies within the SRAM."""
    arch: Arch = job.arch
    all_banks = arch.banks * arch.word_bytes
    for placing in (Placing(all_banks, all_banks // 2), Placing(arch.word_bytes), Placing(element)):
        if (needed := end(placing)) <= arch.sram_bytes:
            return placing
    raise InputError(
        f"{what} does not fit a {job.width} x {job.height} mesh: each PE would need "
        f"{needed:,} bytes, {needed - arch.sram_bytes:,} more than its {arch.sram_bytes:,}"
    )


class RunningSum:
    """A sum in float64, and the worst that rounding each step to `dtype` can do to it.

    A step rounds by at most half a unit in the last place of its own partial sum. That is far
    tighter than the usual bound, which takes every partial sum to be as large as it could be.
    """

    def __init__(self, dtype: Any) -> None:
        self._info: np.finfo[Any] = np.finfo(dtype)
        self.value: Any = 0.0
        self.bound: Any = 0.0

    def add(self, term: ArrayLike, bound: ArrayLike = 0.0, where: ArrayLike = True) -> None:
        """The term may itself be off by `bound`."""
        info = self._info
        with np.errstate(all="ignore"):
            self.value = self.value + np.where(where, term, 0)
            before = self.bound + np.where(where, bound, 0)
            size = np.where(np.isfinite(self.value), np.abs(self.value), 0) + before
            step = float(info.eps) / 2 * np.maximum(size, float(info.smallest_normal))
        self.bound = before + np.where(where, step, 0)

    def expected(self) -> Expected:
        return Expected(self.value, self.bound)
