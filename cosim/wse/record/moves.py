"""The moves of wavelets, from the trace ports in a dump."""

import struct
from typing import NamedTuple

from waferlab.cosim.record import scopes
from waferlab.cosim.record.dump import Dump
from waferlab.cosim.record.transactions import Transaction
from waferlab.firmware.grid import PE
from waferlab.firmware.wse.fabric import RAMP, Direction

WAVELETS = "wavelets"


class Move(NamedTuple):
    """A wavelet enters or leaves a router."""

    cycle: int
    pe: PE
    leaves: bool
    side: Direction
    color: int
    payload: int
    control: int

    @property
    def port(self) -> str:
        return f"{'to' if self.leaves else 'from'} {self.side.name.lower()}"

    def transaction(self) -> Transaction:
        (number,) = struct.unpack("<f", self.payload.to_bytes(4, "little"))
        as_float = f" (f32 {number:.7g})" if 1e-9 < abs(number) < 1e9 and not self.control else ""
        text = f"color {self.color}{' control' * self.control} {self.payload:#010x}{as_float}"
        return Transaction(self.cycle, 1, self.pe, WAVELETS, self.port, text, self.color)


def moves(dump: Dump, pe: PE, window: range) -> list[Move]:
    """In order of time. Within a cycle, those that leave come first, as in the router."""
    found = []
    for way in ("out", "in"):
        for side in Direction:
            link = f"{way}_{side.name.lower()}"
            if not dump.has(pe, scopes.TRACE, link, "valid"):  # a board records only some
                continue
            valid, *fields = (
                dump.wave(pe, scopes.TRACE, link, name)
                for name in ("valid", "color", "payload", "control")
            )
            found += [
                Move(cycle, pe, way == "out", side, *(int(each.at(cycle)) for each in fields))
                for span, is_valid in valid.spans(window)
                if is_valid
                for cycle in span
            ]
    return sorted(found, key=lambda move: (move.cycle, not move.leaves, move.side is not RAMP))
