"""Checking the shapes of a kernel's inputs, and cutting them up."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware.errors import InputError
from waferlab.firmware.kernel import AnyJob


def product_shape(job: AnyJob, left: str, right: str) -> tuple[int, int, int]:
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


def check_shape(job: AnyJob, name: str, shape: tuple[int, ...]) -> None:
    if job.inputs[name].shape != shape:
        raise InputError(f"{name} must have shape {shape}, not {job.inputs[name].shape}")
