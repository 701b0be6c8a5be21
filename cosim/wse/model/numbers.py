"""The same few primitives on Python numbers and on numpy arrays, so that a formula serves both."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np

from waferlab.cosim.riscv import float_arrays
from waferlab.cosim.riscv.floats import arithmetic
from waferlab.firmware.floats import FloatFormat

Integers: TypeAlias = Any  # an int, or an array of int64
Reals: TypeAlias = Any  # a float, or an array of float64


@dataclass(frozen=True)
class Numbers:
    decoder: Callable[[FloatFormat], Callable[[Integers], Reals]]
    encoder: Callable[[FloatFormat], Callable[[Reals], Integers]]  # rounds to nearest even
    where: Callable[[Any, Any, Any], Any]
    clip: Callable[[Any, float, float], Any]  # NaN gives the upper limit
    floor: Callable[[Reals], Integers]
    nearest: Callable[[Reals], Integers]
    frexp: Callable[[Reals], tuple[Reals, Integers]]
    ldexp: Callable[[Reals, Integers], Reals]
    copysign: Callable[[Reals, Reals], Reals]
    nextafter: Callable[[Reals, Reals], Reals]
    count_ones: Callable[[Integers], Integers]
    look_up: Callable[[Sequence[int], Integers], Integers]


SCALARS = Numbers(
    decoder=lambda fmt: arithmetic(fmt).value,
    encoder=lambda fmt: arithmetic(fmt).from_value,
    where=lambda condition, yes, no: yes if condition else no,
    clip=lambda value, low, high: max(value, low) if value < high else high,
    floor=math.floor,
    nearest=round,
    frexp=math.frexp,
    ldexp=math.ldexp,
    copysign=math.copysign,
    nextafter=math.nextafter,
    count_ones=int.bit_count,
    look_up=operator.getitem,
)

_as_array = cache(np.array)

ARRAYS = Numbers(
    decoder=lambda fmt: partial(float_arrays.decode, fmt),
    encoder=lambda fmt: partial(float_arrays.encode, fmt),
    where=np.where,
    clip=lambda values, low, high: np.maximum(np.fmin(values, high), low),
    floor=lambda values: np.floor(values).astype(np.int64),
    nearest=lambda values: np.rint(values).astype(np.int64),
    frexp=np.frexp,
    ldexp=np.ldexp,
    copysign=np.copysign,
    nextafter=np.nextafter,
    count_ones=np.bitwise_count,
    look_up=lambda table, indices: _as_array(table)[indices],
)
