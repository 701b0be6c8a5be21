"""A tile's SRAM."""

import numpy as np

from waferlab.firmware.wse.arch import Arch

ADDRESS_MASK = 0xFFFF


class Memory:
    def __init__(self, arch: Arch) -> None:
        self.size = arch.sram_bytes
        self.bytes = np.zeros(self.size, np.uint8)
        self.halves = self.bytes.view("<u2")
        self.code_end = 0
        self._view = self.bytes.data  # far quicker than numpy for one value

    def read(self, address: int, size: int) -> int:
        return int.from_bytes(self._view[address : address + size], "little")

    def write(self, address: int, size: int, value: int) -> None:
        self._view[address : address + size] = value.to_bytes(size, "little")
