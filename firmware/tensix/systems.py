"""Tenstorrent's cards as published: nothing here is measured."""

from typing import NamedTuple

from waferlab.firmware.tensix.arch import WORMHOLE, Arch


class Card(NamedTuple):
    arch: Arch
    fabric: tuple[int, int]  # the workers that are left once a row of the 80 is disabled
    clock_ghz: float | None
    wafers: int = 1  # which here are chips


SYSTEMS = {"n150": Card(WORMHOLE, (8, 9), 1.0)}
