"""A process's free memory. `brk` takes it from the bottom, and `mmap` from the top."""

import errno
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from waferlab.cosim.sunway.space import Space

PAGE_BYTES = 4096
CHUNK_BYTES = 1 << 20  # that the host copies at once


def whole_pages(size: int) -> int:
    return size + PAGE_BYTES - 1 & -PAGE_BYTES


def chunks(start: int, end: int) -> Iterator[tuple[int, int]]:
    """The address and the size of each."""
    return ((at, min(CHUNK_BYTES, end - at)) for at in range(start, end, CHUNK_BYTES))


class _Spans:
    """A set of addresses, kept as the places at which its runs start and end."""

    def __init__(self) -> None:
        self._edges: list[int] = []

    def mark(self, start: int, end: int, present: bool) -> None:
        if start < end:
            low, high = bisect_left(self._edges, start), bisect_right(self._edges, end)
            self._edges[low:high] = [start] * (low % 2 != present) + [end] * (high % 2 != present)

    def within(self, start: int, end: int) -> list[tuple[int, int]]:
        low, high = bisect_right(self._edges, start), bisect_left(self._edges, end)
        edges = [start] * (low % 2) + self._edges[low:high] + [end] * (high % 2)
        return list(zip(edges[::2], edges[1::2], strict=True)) if start < end else []

    def covers(self, start: int, end: int) -> bool:
        return self.within(start, end) == [(start, end)]


class Heap:
    """Addresses and sizes are whole pages. What it gives out holds zeros."""

    def __init__(self, room: range, space: Space) -> None:
        self._room, self._space, self._break = room, space, room.start
        self._free, self._used_before = _Spans(), _Spans()
        self._free.mark(room.start, room.stop, True)

    def move_break(self, address: int) -> int:
        """Where the break is afterwards."""
        old, new = whole_pages(self._break), whole_pages(address)
        if address >= self._room.start and (new <= old or self._free.covers(old, new)):
            self.release(new, old - new)
            if new > old:
                self.take(old, new - old)
            self._break = address
        return self._break

    def allocate(self, size: int, hint: int = 0) -> int:
        return self.take(hint if self.is_free(hint, size) else self._find(size), size)

    def is_free(self, address: int, size: int) -> bool:
        return self._free.covers(address, address + size)

    def holds(self, address: int, size: int) -> bool:
        return self._room.start <= address and address + size <= self._room.stop

    def take(self, address: int, size: int) -> int:
        """Whether or not it is free."""
        end = address + size
        if not self.holds(address, size):
            raise OSError(errno.ENOMEM, "")
        for span in self._used_before.within(address, end):
            for at, length in chunks(*span):
                # Writing to a page that was never touched would cost this computer its memory.
                if self._space.read(at, length) != (zeros := bytes(length)):
                    self._space.write(at, zeros)
        self._free.mark(address, end, False)
        self._used_before.mark(address, end, True)
        return address

    def release(self, address: int, size: int) -> None:
        self._free.mark(max(address, self._room.start), min(address + size, self._room.stop), True)

    def resize(self, address: int, old: int, new: int, *, may_move: bool) -> int:
        if not self.holds(address, old) or self._free.within(address, address + old):
            raise OSError(errno.EFAULT, "")
        if new <= old:
            self.release(address + new, old - new)
            return address
        if self.is_free(address + old, new - old):
            self.take(address + old, new - old)
            return address
        if not may_move:
            raise OSError(errno.ENOMEM, "")
        try:  # with room to grow, or a block that grows by steps would be copied at each
            moved = self.take(self._find(2 * new), new)
        except OSError:
            moved = self.allocate(new)
        for at, length in chunks(address, address + old):
            if (data := self._space.read(at, length)) != bytes(length):
                self._space.write(moved + at - address, data)
        self.release(address, old)
        return moved

    def _find(self, size: int) -> int:
        for start, end in reversed(self._free.within(self._room.start, self._room.stop)):
            if end - start >= size:
                return end - size
        raise OSError(errno.ENOMEM, "")
