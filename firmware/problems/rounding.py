"""What a kernel must give for the user's own arrays, though it computes with converted ones."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from waferlab.firmware.kernel import AnyJob, Arrays, Expected

_SLACK = 1 + 2**-30  # for the rounding of the bounds themselves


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


def rounded(
    job: AnyJob, dtype: DTypeLike, formula: Callable[[Arrays], Expected], factors: int = 2
) -> Expected:
    """For a sum of products of so many `factors`, which `formula` gives in float64.

    Its bound is for the rounding of its own steps. To that comes what converting the inputs does
    to the answer, but no more than rounding each factor could do.
    """
    info: np.finfo[Any] = np.finfo(np.dtype(dtype))
    eps, tiny = float(info.eps), float(info.smallest_normal)
    held = {name: job.converted(name, dtype).astype(np.float64) for name in job.inputs}
    own = {name: np.asarray(each, np.float64) for name, each in job.inputs.items()}
    with np.errstate(all="ignore"):
        value, bound = map(np.asarray, formula(held))
        is_unchanged = all(np.array_equal(held[name], own[name], equal_nan=True) for name in own)
        if is_unchanged and _largest(value) >= tiny:
            return Expected(value, bound)
        exact = np.asarray(formula(own).value)
        scale = np.asarray(formula({name: np.abs(each) for name, each in own.items()}).value)
        # An underflow is excused only where it is as nothing beside the largest answer.
        underflow = min(tiny, eps * _largest(scale))
        drift = np.fmin(np.abs(value - exact), factors * eps * scale + underflow)
        if _largest(scale) < tiny:
            bound = np.minimum(bound, underflow)
        return Expected(exact, np.where(np.isfinite(exact), (bound + drift) * _SLACK, 0))


def to_the_bit(job: AnyJob, formula: Callable[[NDArray[Any]], NDArray[Any]]) -> Expected:
    """For sums in f32 of the only input. `formula` adds in the kernel's order, in the type given.

    No bound on the rounding of a whole wafer's sum would be narrow enough to show a missing PE.
    """
    ((name, own),) = job.inputs.items()
    held = job.converted(name, np.float32)

    def with_its_rounding(arrays: Arrays) -> Expected:
        value = formula(arrays[name])
        return Expected(value, np.where(np.isfinite(bits), np.abs(bits - value), 0))

    with np.errstate(all="ignore"):
        bits = formula(held)
    if np.isfinite(bits).all() and np.array_equal(held, own):
        return Expected(bits)
    return rounded(job, np.float32, with_its_rounding, factors=1)


def _largest(array: NDArray[Any]) -> float:
    return float(np.abs(array).max(initial=0, where=np.isfinite(array)))
