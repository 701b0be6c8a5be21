"""The system calls on open files."""

import errno
import fcntl
import os
import select
import signal
import stat
import struct
import termios
from collections.abc import Sequence
from contextlib import suppress

from waferlab.cosim.sunway.host.calls import processes
from waferlab.cosim.sunway.host.calls.caller import Caller, Calls, Int, Long
from waferlab.cosim.sunway.host.fence import FOLDER, location
from waferlab.cosim.sunway.host.heap import CHUNK_BYTES, chunks
from waferlab.cosim.sunway.host.process import MAX_FILES
from waferlab.cosim.sunway.space import Space

CALLS = Calls()
Buffers = Sequence[tuple[int, int]]  # the address and the size of each

_IOV_MAX = 1024
_TIOCGWINSZ = 0x5413
_F_DUPFD, _F_GETFD, _F_SETFD, _F_GETFL, _F_SETFL, _F_DUPFD_CLOEXEC = 0, 1, 2, 3, 4, 1030


def _buffers(space: Space, vector: int, count: int) -> Buffers:
    if count > _IOV_MAX:
        raise OSError(errno.EINVAL, "")
    return list(struct.iter_unpack("<QQ", space.read(vector, 16 * count)))


def _read(caller: Caller, number: int, buffers: Buffers, offset: int | None = None) -> int:
    file, space = caller.process.file(number), caller.space
    for buffer in buffers:
        space.check_writable(*buffer)
    size = min(sum(size for _, size in buffers), 1024 * CHUNK_BYTES)
    if file.is_random:
        data = caller.process.random.randbytes(min(size, CHUNK_BYTES))
    elif offset is None:
        data = os.read(file.descriptor, size)
    else:
        data = os.pread(file.descriptor, size, offset)
    done = 0
    for address, size in buffers:
        space.write(address, data[done : done + size])
        done += size
    return len(data)


def put(caller: Caller, number: int, data: bytes, offset: int | None = None) -> int:
    """Write all of it. A pipe whose reader has gone is a SIGPIPE."""
    file = caller.process.file(number)
    descriptor, left = file.descriptor, memoryview(data)
    if file.echo is not None:
        with open(file.echo, "ab", closefd=False) as copy:
            copy.write(data)
    while left:
        try:
            if offset is None:
                left = left[os.write(descriptor, left) :]
            else:
                left = left[os.pwrite(descriptor, left, offset + len(data) - len(left)) :]
        except BlockingIOError:
            select.select([], [descriptor], [])
        except BrokenPipeError:
            processes.deliver(caller, signal.SIGPIPE)
            raise
    return len(data)


@CALLS(63)
def read(caller: Caller, number: Int, address: int, size: int) -> int:
    return _read(caller, number, [(address, size)])


@CALLS(65)
def readv(caller: Caller, number: Int, vector: int, count: int) -> int:
    return _read(caller, number, _buffers(caller.space, vector, count))


@CALLS(67)
def pread(caller: Caller, number: Int, address: int, size: int, offset: Long) -> int:
    return _read(caller, number, [(address, size)], offset)


@CALLS(64)
def write(caller: Caller, number: Int, address: int, size: int) -> int:
    return sum(put(caller, number, caller.space.read(*each)) for each in _pieces(address, size))


def _pieces(address: int, size: int) -> Buffers:
    """Even no bytes are one piece, so that the file is still looked for."""
    return list(chunks(address, address + min(size, 2048 * CHUNK_BYTES))) or [(address, 0)]


@CALLS(66)
def writev(caller: Caller, number: Int, vector: int, count: int) -> int:
    pieces = (caller.space.read(*each) for each in _buffers(caller.space, vector, count))
    return put(caller, number, b"".join(pieces))


@CALLS(68)
def pwrite(caller: Caller, number: Int, address: int, size: int, offset: Long) -> int:
    return put(caller, number, caller.space.read(address, size), offset)


@CALLS(57)
def close(caller: Caller, number: Int) -> None:
    descriptor = caller.descriptor(number)
    del caller.process.files[number]
    os.close(descriptor)


@CALLS(62)
def lseek(caller: Caller, number: Int, offset: Long, whence: Int) -> int:
    file = caller.process.file(number)
    file.entries = None
    return os.lseek(file.descriptor, offset, whence)


@CALLS(23)
def dup(caller: Caller, number: Int) -> int:
    return caller.process.duplicate(number)


@CALLS(24)
def dup3(caller: Caller, number: Int, new: Int) -> int:
    caller.descriptor(number)
    if new == number or not 0 <= new < MAX_FILES:
        raise OSError(errno.EINVAL if new == number else errno.EBADF, "")
    with suppress(OSError):
        close(caller, new)
    return caller.process.duplicate(number, new)


@CALLS(25)
def control(caller: Caller, number: Int, command: Int, value: Int) -> int:
    descriptor, modes = caller.descriptor(number), os.O_ACCMODE | os.O_APPEND
    if command in (_F_DUPFD, _F_DUPFD_CLOEXEC):
        return caller.process.duplicate(number, value)
    if command in (_F_GETFD, _F_SETFD):  # without exec, that flag means nothing
        return 0
    if command not in (_F_GETFL, _F_SETFL):
        raise OSError(errno.EINVAL, "")
    flags = fcntl.fcntl(descriptor, fcntl.F_GETFL)
    if command == _F_GETFL:
        return flags & modes
    return fcntl.fcntl(descriptor, fcntl.F_SETFL, flags & ~os.O_APPEND | value & os.O_APPEND)


@CALLS(29)
def ioctl(caller: Caller, number: Int, request: Int, address: int) -> None:
    descriptor = caller.descriptor(number)
    if request != _TIOCGWINSZ:
        raise OSError(errno.ENOTTY, "")
    caller.space.write(address, fcntl.ioctl(descriptor, termios.TIOCGWINSZ, bytes(8)))


@CALLS(46)
def ftruncate(caller: Caller, number: Int, size: Long) -> None:
    os.ftruncate(caller.descriptor(number), size)


@CALLS(82, 83)
def fsync(caller: Caller, number: Int) -> None:
    os.fsync(caller.descriptor(number))


@CALLS(52)
def fchmod(caller: Caller, number: Int, mode: Int) -> None:
    caller.process.fence.check(location(descriptor := caller.descriptor(number)))
    os.fchmod(descriptor, mode & 0o777)


@CALLS(50)
def fchdir(caller: Caller, number: Int) -> None:
    enter(caller, caller.descriptor(number), b".")


def enter(caller: Caller, base: int, path: bytes) -> None:
    old, caller.process.folder = caller.process.folder, os.open(path, FOLDER, dir_fd=base)
    os.close(old)


@CALLS(80)
def fstat(caller: Caller, number: Int, address: int) -> None:
    give_status(caller.space, address, os.fstat(caller.descriptor(number)))


def give_status(space: Space, address: int, found: os.stat_result) -> None:
    times = found.st_atime_ns, found.st_mtime_ns, found.st_ctime_ns
    space.pack(
        "2Q4IQ8xqi4xq6q8x",
        address,
        *(found.st_dev, found.st_ino, found.st_mode, found.st_nlink, found.st_uid, found.st_gid),
        *(found.st_rdev, found.st_size, found.st_blksize, found.st_blocks),
        *(part for time in times for part in divmod(time, 10**9)),
    )


@CALLS(61)
def getdents(caller: Caller, number: Int, address: int, size: int) -> int:
    """In order of name, so that a run does not depend on the file system."""
    file, data = caller.process.file(number), bytearray()
    caller.space.check_writable(address, size)
    if file.entries is None:
        with os.scandir(file.descriptor) as listing:
            names = [b".", b"..", *sorted(os.fsencode(each.name) for each in listing)]
        file.entries = []
        for name in reversed(names):
            with suppress(FileNotFoundError):
                file.entries.append((name, os.lstat(name, dir_fd=file.descriptor)))
    while file.entries:
        name, found = file.entries[-1]
        length = 19 + len(name) + 8 & -8
        if len(data) + length > size:
            break
        head = struct.pack("<QqHB", found.st_ino, 0, length, stat.S_IFMT(found.st_mode) >> 12)
        data += (head + name).ljust(length, b"\0")
        file.entries.pop()
    if file.entries and not data:
        raise OSError(errno.EINVAL, "")
    caller.space.write(address, bytes(data))
    return len(data)
