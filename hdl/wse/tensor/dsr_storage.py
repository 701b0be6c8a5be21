"""How the DSR files lie in memories."""

from collections.abc import Sequence
from typing import Any

from amaranth import Module, Mux, Value
from amaranth.utils import exact_log2

from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.instructions import DSR_FILES
from waferlab.hdl.lib.logic import select
from waferlab.hdl.lib.ram import RegisterFile
from waferlab.hdl.lib.wipe import Wipe
from waferlab.hdl.wse.tensor.context import dsr_index_bits

_LUT_RAM_WORDS = 16  # a memory of fewer words is no smaller


def dsr_number_bits(arch: Arch) -> int:
    """A DSR's number is its index, with its file above."""
    return dsr_index_bits(arch) + 2


class DsrField:
    """One field of every DSR, in memories of its own, so that an instruction can write it alone.

    Small files share a memory, unless they must be written `apart`, in one cycle.
    """

    def __init__(self, m: Module, arch: Arch, name: str, *, width: int, apart: bool) -> None:
        words = 1 << dsr_index_bits(arch)
        self._sharers = 1 if apart else min(4, _LUT_RAM_WORDS // words)
        depth = self._sharers * words
        self._address_bits = exact_log2(depth)
        self._memories = [
            RegisterFile(
                m, "_".join([*DSR_FILES[file:][: self._sharers], name]), shape=width, depth=depth
            )
            for file in range(0, len(DSR_FILES), self._sharers)
        ]

    def read(self, number: Value, files: Sequence[int]) -> Any:
        """`number` lies in one of `files`, which are one file or start from the first."""
        first, last = files[0] // self._sharers, files[-1] // self._sharers
        words = [memory.read(number) for memory in self._memories[first : last + 1]]
        return select(number[self._address_bits :], words)

    def write(self, number: Value, value: Any, *, when: Any, wipe: Wipe | None = None) -> None:
        for at, memory in enumerate(self._memories):
            here = when & (number[self._address_bits :] == at)
            if wipe:
                address = Mux(wipe.active, wipe.address, number)
                memory.write(address, Mux(wipe.active, 0, value), when=wipe.active | here)
            else:
                memory.write(number, value, when=here)

    def write_file(self, file: int, index: Value, value: Any, *, when: Any) -> None:
        """For files that are `apart`."""
        self._memories[file].write(index, value, when=when)
