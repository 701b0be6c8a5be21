"""A wavelet as the model carries it."""

from typing import NamedTuple

Origin = tuple[int, int, int]  # an instruction: its PE's x and y, and its pc


class Wavelet(NamedTuple):
    payload: int
    color: int
    control: int = 0
    origin: Origin | None = None  # the instruction that sent it, unless the host did
    advance: int = 0  # whether it advances the switch of its sender's router
