"""The compute engine's registers: SrcA, SrcB and Dst."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from waferlab.cosim.tensix.model.floats import HALF
from waferlab.cosim.tensix.model.matrix import Bits
from waferlab.cosim.tensix.model.tiles import ELEMENTS
from waferlab.firmware.tensix.commands import DST_SLOTS, FACES, SCRATCH

HALF_SLOTS = DST_SLOTS // 2
ALL_FACES = tuple(range(FACES))


class Holds(enum.Enum):
    NOTHING = enum.auto()
    PART = enum.auto()  # an unpacker is filling it
    TILE = enum.auto()
    SPENT = enum.auto()  # the last command to need it has not ended


@dataclass
class Bank:
    holds: Holds = Holds.NOTHING
    tile: Bits = field(default_factory=lambda: np.zeros(ELEMENTS, np.uint32))


class SrcRegister:
    """Two banks, which the unpacker fills in turn and the math queue uses in turn."""

    def __init__(self) -> None:
        self._banks = Bank(), Bank()
        self._fills = self._uses = 0

    @property
    def to_fill(self) -> Bank:
        return self._banks[self._fills % 2]

    @property
    def in_use(self) -> Bank:
        return self._banks[self._uses % 2]

    def claim(self) -> Bank:
        bank = self.to_fill
        bank.holds = Holds.PART
        self._fills += 1
        return bank

    def spend(self) -> Bank:
        bank = self.in_use
        bank.holds = Holds.SPENT
        self._uses += 1
        return bank


class DstTile(NamedTuple):
    slot: int
    wide: bool

    @classmethod
    def named(cls, tile: int, half: int, wide: bool) -> "DstTile":
        if tile == SCRATCH:
            return cls(DST_SLOTS, True)
        return cls(HALF_SLOTS * half + (tile << wide), wide)

    @property
    def slots(self) -> range:
        return range(self.slot, self.slot + 1 + self.wide)


class Dst:
    def __init__(self) -> None:
        self.slots = np.zeros((DST_SLOTS + 2, FACES, ELEMENTS // FACES), np.uint16)
        self._cleared = np.ones((DST_SLOTS + 2, FACES), bool)

    def read(self, tile: DstTile, faces: Sequence[int] = ALL_FACES) -> Bits:
        bits = self.slots[tile.slot, faces].astype(np.uint32) << HALF
        return (bits | self.slots[tile.slot + 1, faces] if tile.wide else bits).reshape(-1)

    def write(self, tile: DstTile, bits: Bits, faces: Sequence[int] = ALL_FACES) -> None:
        for slot, shift in zip(tile.slots, (16, 0), strict=False):
            self.slots[slot, faces] = (bits >> shift).reshape(len(faces), -1)
            self._cleared[slot, faces] = False

    def starts_cleared(self, tile: DstTile) -> bool:
        return bool(self._cleared[tile.slot, 0])

    def clear(self, slots: slice) -> None:
        self.slots[slots], self._cleared[slots] = 0, True
