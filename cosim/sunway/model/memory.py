"""Memories, which cost nothing until they are used, and the bytes of their words."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache

from waferlab.firmware.sunway.memory_map import WORD_BYTES

PAGE_BITS = 16
IN_PAGE = (1 << PAGE_BITS) - 1
WHOLE_WORD = (1 << WORD_BYTES) - 1  # as a mask of bytes


@lru_cache(maxsize=1 << 12)
def bits_of(lanes: int) -> int:
    """The bits of a word that are in those bytes."""
    return sum(0xFF << 8 * lane for lane in range(WORD_BYTES) if lanes >> lane & 1)


def merged(word: int, lanes: int, data: int) -> int:
    return word ^ (word ^ data) & bits_of(lanes)


def lanes_between(first: int, end: int, address: int) -> int:
    """The bytes of the word that holds `address` that lie from `first` up to `end`."""
    base = address & -WORD_BYTES
    low, high = max(first - base, 0), min(end - base, WORD_BYTES)
    return (1 << high) - (1 << low) if low < high else 0


class Ram:
    def __init__(self) -> None:
        self.pages: defaultdict[int, bytearray] = defaultdict(lambda: bytearray(IN_PAGE + 1))

    def read(self, address: int, size: int) -> bytes:
        return b"".join(self._parts(address, size))

    def write(self, address: int, data: bytes) -> None:
        at = 0
        for part in self._parts(address, len(data)):
            part[:] = data[at : at + len(part)]
            at += len(part)

    def number(self, address: int, size: int) -> int:
        """The address is aligned."""
        at = address & IN_PAGE
        return int.from_bytes(self.pages[address >> PAGE_BITS][at : at + size], "little")

    def word(self, address: int) -> int:
        return self.number(address & -WORD_BYTES, WORD_BYTES)

    def merge(self, address: int, lanes: int, data: int) -> None:
        """Write those bytes of the word that holds `address`."""
        if lanes != WHOLE_WORD:
            data = merged(self.word(address), lanes, data)
        at = address & IN_PAGE & -WORD_BYTES
        self.pages[address >> PAGE_BITS][at : at + WORD_BYTES] = data.to_bytes(WORD_BYTES, "little")

    def _parts(self, address: int, size: int) -> Iterator[memoryview]:
        end = address + size
        while address < end:
            at = address & IN_PAGE
            part = memoryview(self.pages[address >> PAGE_BITS])[at : at + end - address]
            yield part
            address += len(part)
