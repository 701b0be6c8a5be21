"""The system calls that give out memory. The machine has no paging, so nothing is protected."""

import errno
import os

from waferlab.cosim.sunway.host.calls.caller import Caller, Calls, Int, Long
from waferlab.cosim.sunway.host.heap import PAGE_BYTES, chunks, whole_pages

CALLS = Calls()

_PROT_WRITE, _MAP_SHARED, _MAP_FIXED, _MAP_ANONYMOUS = 2, 1, 0x10, 0x20
_MREMAP_MAYMOVE, _MADV_DONTNEED = 1, 4


def _pages(address: int, size: int) -> int:
    if address % PAGE_BYTES or not size:
        raise OSError(errno.EINVAL, "")
    return whole_pages(size)


@CALLS(214)
def brk(caller: Caller, address: int) -> int:
    return caller.process.heap.move_break(address)


@CALLS(222)
def mmap(
    caller: Caller, address: int, size: int, protection: Int, flags: Int, number: Int, offset: Long
) -> int:
    """A file is copied in, so one that is shared cannot be written."""
    heap, size = caller.process.heap, _pages(offset, size)
    descriptor = None if flags & _MAP_ANONYMOUS else caller.descriptor(number)
    if descriptor is not None:
        if flags & _MAP_SHARED and protection & _PROT_WRITE:
            raise OSError(errno.ENODEV, "")
        os.pread(descriptor, 1, offset)  # to fail before memory is taken
    if flags & _MAP_FIXED:
        heap.take(address, _pages(address, size))
    else:
        address = heap.allocate(size, address & -PAGE_BYTES)
    if descriptor is not None:
        for at, length in chunks(address, address + size):
            caller.space.write(at, os.pread(descriptor, length, offset + at - address))
    return address


@CALLS(215)
def munmap(caller: Caller, address: int, size: int) -> None:
    caller.process.heap.release(address, _pages(address, size))


@CALLS(216)
def mremap(caller: Caller, address: int, old: int, new: int, flags: Int) -> int:
    if flags & ~_MREMAP_MAYMOVE:
        raise OSError(errno.EINVAL, "")
    sizes = _pages(address, old), _pages(address, new)
    return caller.process.heap.resize(address, *sizes, may_move=bool(flags))


@CALLS(233)
def madvise(caller: Caller, address: int, size: int, advice: Int) -> None:
    if advice == _MADV_DONTNEED and size:
        caller.process.heap.take(address, _pages(address, size))


@CALLS(226, 227, 228, 229, 230, 231)
def protect_or_lock(_: Caller) -> None:
    """mprotect, msync and the mlock calls have nothing to do."""
