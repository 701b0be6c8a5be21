"""The real processor as published: nothing here is measured."""

from typing import NamedTuple

from waferlab.firmware.sunway.arch import MAX_GROUPS, SW26010, Arch


class Processor(NamedTuple):
    arch: Arch
    fabric: tuple[int, int]
    clock_ghz: float | None
    wafers: int  # which here are core groups


_GROUP = Processor(SW26010, (SW26010.columns, SW26010.rows), SW26010.clock_mhz / 1000, 1)
SYSTEMS = {"sw26010-group": _GROUP, "sw26010-chip": _GROUP._replace(wafers=MAX_GROUPS)}
