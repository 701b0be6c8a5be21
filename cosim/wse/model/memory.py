"""A tile's SRAM and cache."""

from typing import NamedTuple

import numpy as np

from waferlab.firmware.wse.arch import CACHE_BASE, Arch

ADDRESS_MASK = 0xFFFF


class Transfer(NamedTuple):
    """A write of `value`, or a read if that is None."""

    address: int
    size: int
    value: int | None = None


class Memory:
    """`bytes` is indexed by address, so it also spans the gap between the two."""

    def __init__(self, arch: Arch) -> None:
        self.sram_bytes = arch.sram_bytes
        self._cache_end = CACHE_BASE + arch.cache_bytes
        self.bytes = np.zeros(self._cache_end if arch.cache_bytes else self.sram_bytes, np.uint8)
        self.halves = self.bytes.view("<u2")
        self.code_end = 0
        self._view = self.bytes.data  # far quicker than numpy for one value

    def bounds(self, address: int, size: int, protect_code: bool = False) -> tuple[int, int] | None:
        """The lowest and highest address for such an access in the same memory, if it is legal."""
        if address < CACHE_BASE:
            low, high = self.code_end if protect_code else 0, self.sram_bytes - size
        else:
            low, high = CACHE_BASE, self._cache_end - size
        return (low, high) if low <= address <= high else None

    def read(self, address: int, size: int) -> int:
        return int.from_bytes(self._view[address : address + size], "little")

    def write(self, address: int, size: int, value: int) -> None:
        self._view[address : address + size] = value.to_bytes(size, "little")
