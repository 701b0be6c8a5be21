"""The contents of a channel of DRAM, which lie outside the chip."""

import mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.rtl.signals import Pin


class Channel:
    """Answers the `SramPort` of that name. Only what has been written takes room."""

    def __init__(self, dut: Any, port: str, size: int) -> None:
        self._bytes = np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE), np.uint8)
        self._row, self._write, self._write_data, self._read_data = (
            Pin(dut, f"{port}__{pin}") for pin in ("row", "write", "write_data", "read_data")
        )
        self._word_bytes, self._answer = len(dut[f"{port}__write"]), 0

    def read(self, address: int, size: int) -> NDArray[np.uint8]:
        return self._bytes[address : address + size]

    def write(self, address: int, data: NDArray[np.uint8]) -> None:
        self._bytes[address : address + len(data)] = data

    def access(self) -> None:
        """To be called before the clock's edge, if the port is enabled."""
        size = self._word_bytes
        row = self.read(self._row.read() * size, size)
        if mask := self._write.read():
            data = np.frombuffer(self._write_data.read().to_bytes(size, "little"), np.uint8)
            np.copyto(row, data, where=mask >> np.arange(size) & 1 == 1)
        else:
            self._answer = int.from_bytes(row.tobytes(), "little")

    def answer(self) -> None:
        """And this after it."""
        self._read_data.drive(self._answer)
