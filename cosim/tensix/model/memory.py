"""Memories, which cost nothing until they are written."""

import mmap
from collections.abc import Callable

Ram = mmap.mmap
Write = Callable[[int, bytes], None]  # of those bytes at that address


def zeros(size: int) -> Ram:
    return mmap.mmap(-1, size, access=mmap.ACCESS_COPY)


def word_at(memory: Ram, address: int, size: int = 4) -> int:
    return int.from_bytes(memory[address : address + size], "little")
