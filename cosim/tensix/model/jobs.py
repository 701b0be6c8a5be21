"""Commands that have been taken, and have yet to finish."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.tensix.model.commands import Command
from waferlab.cosim.tensix.model.matrix import Bits
from waferlab.cosim.tensix.model.memory import Ram, Write
from waferlab.cosim.tensix.model.registers import Bank, Holds
from waferlab.cosim.tensix.model.tiles import pack, unpack, word_offsets
from waferlab.firmware.tensix.commands import Format
from waferlab.firmware.tensix.cores import WORD_BYTES


class Walk:
    """Goes through the words of a tile in L1."""

    def __init__(self, command: Command, *, packing: bool) -> None:
        fields = command.fields
        self._base, self._is_tiled = fields.address // WORD_BYTES, not fields.stride
        self._offsets = word_offsets(Format(fields.format), fields.stride, packing=packing)
        self.done = 0

    @property
    def left(self) -> int:
        return len(self._offsets) - self.done

    def next_words(self, count: int) -> list[int]:
        return [self._base + each for each in self._offsets[self.done : self.done + count]]

    def advance(self, count: int) -> Iterator[tuple[int, slice]]:
        """The address of each run of neighbouring words, and its bytes' place in the walk."""
        offsets, first, end = self._offsets, self.done, self.done + count
        self.done = end
        is_one_run = self._is_tiled and offsets[end - 1] - offsets[first] == count - 1
        for after in (end,) if is_one_run else range(first + 1, end + 1):
            if after == end or offsets[after] != offsets[after - 1] + 1:
                address = WORD_BYTES * (self._base + offsets[first])
                yield address, slice(WORD_BYTES * first, WORD_BYTES * after)
                first = after

    def read(self, count: int, l1: Ram, into: bytearray) -> None:
        for address, part in self.advance(count):
            into[part] = l1[address : address + part.stop - part.start]


class Unpacking:
    def __init__(self, command: Command, bank: Bank, l1: Ram) -> None:
        self.command, self._bank, self._l1 = command, bank, l1
        self.reads = Walk(command, packing=False)
        self._data = bytearray(WORD_BYTES * self.reads.left)

    def read(self, count: int) -> None:
        """The bank is handed over after the last word."""
        self.reads.read(count, self._l1, self._data)
        if not self.reads.left:
            self._bank.tile = unpack(Format(self.command.fields.format), self._data)
            self._bank.holds = Holds.TILE


class Packing:
    """With `accumulate`, a word must be read before it is written."""

    def __init__(self, command: Command, tile: Bits, l1: Ram, write: Write) -> None:
        self.command, self._tile, self._l1, self._write = command, tile, l1, write
        self.reads, self.writes = Walk(command, packing=True), Walk(command, packing=True)
        self._onto: bytearray | None = None
        if command.fields.accumulate:
            # The words are read ahead, so that the sum is made again only if they change.
            self._onto = bytearray(WORD_BYTES * self.reads.left)
            Walk(command, packing=True).read(self.reads.left, l1, self._onto)
        else:
            self.reads.done = self.reads.left
        self._convert()

    def read(self, count: int) -> None:
        assert self._onto is not None
        before = bytes(self._onto)
        self.reads.read(count, self._l1, self._onto)
        if self._onto != before:
            self._convert()

    def write(self, count: int) -> None:
        for address, part in self.writes.advance(count):
            self._write(address, self._data[part])

    def _convert(self) -> None:
        fields = self.command.fields
        self._data = pack(Format(fields.format), self._tile, relu=fields.relu, onto=self._onto)


@dataclass
class Calculation:
    """A math command. The model's Dst has its result from the moment that it is taken."""

    command: Command
    spent: list[Bank]
    slots: dict[int, NDArray[np.uint16]]  # those that it writes, as it leaves them
