"""Keeping a kernel's `expect` true to the user's own arrays.

A formula that converts them as the kernel does would agree with any loss. One that does not convert
them shows the loss by itself, so only `expect` is watched.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from waferlab.firmware.conversions import converted
from waferlab.firmware.errors import InputError
from waferlab.firmware.kernel import AnyJob, Expected


class _Watched(np.ndarray[Any, Any]):
    """An input, or a part of one, whose `astype` refuses to lose it."""

    origin: tuple[str, NDArray[Any]] | None

    def __array_finalize__(self, parent: Any) -> None:
        self.origin = getattr(parent, "origin", None)

    def __array_wrap__(self, array: Any, context: Any = None, scalar: bool = False) -> Any:
        """What is computed from an input is the kernel's own."""
        return array[()] if scalar else np.asarray(array)

    def astype(self, dtype: DTypeLike, *arguments: Any, **options: Any) -> Any:  # type: ignore[override]
        target = np.dtype(dtype)
        keeps_bits = {self.dtype.kind, target.kind} == {*"iu"} and self.itemsize == target.itemsize
        if self.origin and target.kind in "iuf" and not keeps_bits:
            name, whole = self.origin
            converted(name, self, target, whole)
        return np.asarray(self).astype(dtype, *arguments, **options)


def watched(
    expect: Callable[[AnyJob], Mapping[str, Expected]], job: AnyJob, results: Mapping[str, Any]
) -> Mapping[str, Expected]:
    """What `expect` gives, or InputError if it has lost an input on the way."""
    inputs = {name: each.view(_Watched) for name, each in job.inputs.items()}
    for name, each in inputs.items():
        each.origin = name, job.inputs[name]
    # Other ways to convert, such as an assignment, show only in numpy's flags.
    flags: set[str] = set()
    with np.errstate(all="call", call=lambda flag, _: flags.add(flag)):
        expected = expect(replace(job, inputs=inputs))
    for output, result in results.items() if flags & {"overflow", "underflow"} else ():
        _check_range(job, output, np.asarray(result), overflowed="overflow" in flags)
    return expected


def _check_range(job: AnyJob, output: str, result: NDArray[Any], *, overflowed: bool) -> None:
    for name, array in job.inputs.items() if result.dtype.kind == "f" else ():
        if not np.can_cast(array.dtype, result.dtype):
            converted(name, array, result.dtype)
            if overflowed and not np.isfinite(result).all():
                raise InputError(
                    f"{output} overflows {result.dtype.name}, which is narrower than the "
                    f"{array.dtype.name} of {name}. Scale the inputs, or choose a wider type"
                )
