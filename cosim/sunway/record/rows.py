"""Batches of trace words, which are decoded with numpy since a run has many millions.

In a batch, `x` numbers the tiles. Its rows have been put in order of tile, and then of cycle.
"""

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.record.trace import Batch, Numbers
from waferlab.firmware.sunway.cores import File
from waferlab.firmware.sunway.trace import CORE

Flags = NDArray[np.bool_]

MASK = 32  # in the place of an integer register's number, for v0
_REGISTERS = MASK + 1
_ROW_BITS = 17  # so that a register, a row and a value make one number to sort
_ONES = np.array([each.bit_count() for each in range(1 << 16)])
_EARLY_WRITES = "product_write", "load_write", "pipe_write", "other_write", "get_write"


def ones(values: Numbers) -> Numbers:
    """Of 32 bits."""
    counts: Numbers = _ONES[values & 0xFFFF] + _ONES[values >> 16]
    return counts


def valid(batch: Batch, event: str) -> Numbers:
    """The rows in which a core has that event."""
    return np.flatnonzero(batch.field(CORE, event, "valid"))


class Held:
    """A value for each tile, which lasts from one batch into the next."""

    def __init__(self, tiles: int, first: int = 0) -> None:
        self.latest = np.full(tiles, first, np.int64)

    def before(self, tiles: Numbers, values: Numbers) -> Numbers:
        """Each row's tile had that in its previous row."""
        firsts, found = _firsts(tiles), np.roll(values, 1)
        found[firsts] = self.latest[tiles[firsts]]
        self.latest[tiles[firsts - 1]] = values[firsts - 1]
        return found

    def after(self, tiles: Numbers, values: Numbers | Flags, is_set: Flags) -> Numbers:
        """Each row's tile has that once the row, if it `is_set`, has given its value."""
        firsts, found = _firsts(tiles), np.where(is_set, values, self.latest[tiles])
        sources = np.arange(len(tiles)) * is_set
        sources[firsts] = firsts
        found = found[np.maximum.accumulate(sources)]
        self.latest[tiles[firsts - 1]] = found[firsts - 1]
        return found


def _firsts(tiles: Numbers) -> Numbers:
    return np.flatnonzero(np.diff(tiles, prepend=-1))


class Registers:
    """The low 32 bits of the integer registers and of v0, since a trace gives no operands."""

    def __init__(self, tiles: int) -> None:
        self._all = np.arange(tiles * _REGISTERS)
        self._latest = np.zeros(len(self._all), np.int64)
        self._writes = self._latest

    def follow(self, batch: Batch) -> None:
        writes = [_key(self._all, 0) | self._latest]
        for event in ("first_write", "second_write", *_EARLY_WRITES):
            if not len(rows := valid(batch, event)):
                continue
            registers = batch.field(CORE, event, "register")[rows]
            if event not in ("first_write", "second_write", "product_write"):
                files = batch.field(CORE, event, "file")[rows]
                is_mask = (files == File.VECTOR) & (registers == 0)
                is_kept = is_mask | (files == File.INTEGER)
                rows, registers = rows[is_kept], (registers + MASK * is_mask)[is_kept]
            # An earlier instruction's result can be used in the cycle in which it is written.
            since = rows + 1 + (event not in _EARLY_WRITES)
            values = batch.field(CORE, event, "value")[rows]
            writes.append(_key(batch.x[rows] * _REGISTERS + registers, since) | values)
        if len(rows := valid(batch, "start")):
            for register, name in ((10, "a0"), (11, "a1")):
                values = batch.field(CORE, "start", name)[rows]
                writes.append(_key(batch.x[rows] * _REGISTERS + register, rows + 1) | values)
        self._writes = np.sort(np.concatenate(writes))
        self._latest = self._below(_key(self._all + 1, 0))

    def read(self, tiles: Numbers, registers: Numbers | int, rows: Numbers) -> Numbers:
        """As an instruction that retires in that row of the latest batch does."""
        return self._below(_key(tiles * _REGISTERS + registers, rows + 2))

    def _below(self, keys: Numbers) -> Numbers:
        return self._writes[np.searchsorted(self._writes, keys) - 1] & 0xFFFF_FFFF


def _key(registers: Numbers, rows: Numbers | int) -> Numbers:
    return (registers << _ROW_BITS | rows) << 32
