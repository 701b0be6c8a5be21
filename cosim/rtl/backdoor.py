"""Reading and writing a running design's SRAMs without simulating any port."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from waferlab.cosim.rtl.signals import MemoryProbe

Bytes = NDArray[np.uint8]


class Backdoor:
    """Banks that take the words in turn, as a run of bytes. Each is named by its path in `dut`."""

    def __init__(self, dut: Any, banks: Iterable[Iterable[str]], word_bytes: int) -> None:
        self._word_bytes = word_bytes
        self._banks = [MemoryProbe(dut, path, word_bits=8 * word_bytes) for path in banks]

    def read(self, address: int, size: int) -> Bytes:
        span, skipped = self._span(address, size)
        words = [0] * len(span)
        for bank, rows, share in self._shares(span):
            words[share] = bank.read(rows)
        data = b"".join(word.to_bytes(self._word_bytes, "little") for word in words)
        return np.frombuffer(data, np.uint8, size, skipped)

    def write(self, address: int, data: Bytes) -> None:
        step, end = self._word_bytes, address + len(data)
        span, skipped = self._span(address, len(data))
        before, after = self.read(address - skipped, skipped), self.read(end, -end % step)
        whole = before.tobytes() + data.tobytes() + after.tobytes()
        words = [
            int.from_bytes(whole[at : at + step], "little") for at in range(0, len(whole), step)
        ]
        for bank, rows, share in self._shares(span):
            bank.write(rows, words[share])

    def _span(self, address: int, size: int) -> tuple[range, int]:
        """The words that hold these bytes, and how many other bytes come first."""
        first, skipped = divmod(address, self._word_bytes)
        return range(first, -(-(address + size) // self._word_bytes)), skipped

    def _shares(self, span: range) -> Iterator[tuple[MemoryProbe, range, slice]]:
        """For each bank, its rows within `span` and their indices there."""
        count = len(self._banks)
        for index, word in enumerate(span[:count]):
            share = slice(index, None, count)
            row, bank = divmod(word, count)
            yield self._banks[bank], range(row, row + len(span[share])), share
