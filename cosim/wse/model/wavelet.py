"""A wavelet as the model carries it."""

from typing import NamedTuple

Origin = tuple[int, int, int]  # an instruction: its PE's x and y, and its pc


class Wavelet(NamedTuple):
    payload: int
    color: int
    control: int = 0
    origin: Origin | None = None  # the instruction that sent it, unless the host did
