"""The system calls that name files. Those that change one first ask the process's fence."""

import errno
import os
import re
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from waferlab.cosim.sunway.host.calls import descriptors
from waferlab.cosim.sunway.host.calls.caller import Caller, Calls, Int, Long
from waferlab.cosim.sunway.host.fence import Entry, location, resolved
from waferlab.cosim.sunway.host.process import File

CALLS = Calls()

_AT_FDCWD, _AT_NOFOLLOW, _AT_REMOVEDIR, _AT_FOLLOW, _AT_EMPTY_PATH = -100, 256, 512, 1024, 4096
_UTIME_NOW, _UTIME_OMIT = (1 << 30) - 1, (1 << 30) - 2
# The flags of riscv64, some of which have other values on the host.
_FLAGS = {
    0o1: os.O_WRONLY,
    0o2: os.O_RDWR,
    0o100: os.O_CREAT,
    0o200: os.O_EXCL,
    0o1000: os.O_TRUNC,
    0o2000: os.O_APPEND,
    0o4000: os.O_NONBLOCK,
    0o200000: os.O_DIRECTORY,
    0o400000: os.O_NOFOLLOW,
    0o10000000: os.O_PATH,
    0o20000000: os.O_TMPFILE,
}
_CHANGING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_STREAMS = [b"/dev/stdin", b"/dev/stdout", b"/dev/stderr"]
_OWN_FILE = re.compile(rb"/(?:dev|proc/self)/fd/(\d{1,9})")


def _base(caller: Caller, folder: int, path: bytes) -> int:
    is_ignored = folder == _AT_FDCWD or path.startswith(b"/")
    return caller.process.folder if is_ignored else caller.descriptor(folder)


def _resolved(
    caller: Caller, folder: int, address: int, *, follow: bool
) -> AbstractContextManager[Entry]:
    path = caller.path(address)
    return resolved(_base(caller, folder, path), path, follow=follow)


@contextmanager
def _entry(
    caller: Caller, folder: int, address: int, *, exists: bool | None, follow: bool = False
) -> Iterator[Entry]:
    """One that is to be made, moved or removed. What would fail anyway needs no warning."""
    with _resolved(caller, folder, address, follow=follow) as entry:
        if exists is not None and exists != bool(entry.mode):
            raise OSError(errno.ENOENT if exists else errno.EEXIST, "")
        caller.process.fence.check_entry(entry)
        yield entry


def _own_file(path: bytes) -> int | None:
    """On the host, such a path would name one of the simulator's files."""
    found = _OWN_FILE.fullmatch(path)
    return int(found[1]) if found else _STREAMS.index(path) if path in _STREAMS else None


@CALLS(56)
def openat(caller: Caller, folder: Int, address: int, given: Int, mode: Int) -> int:
    process, path = caller.process, caller.path(address)
    if (number := _own_file(path)) is not None:
        return process.duplicate(number)
    base, flags = _base(caller, folder, path), os.O_NOCTTY
    for bit, flag in _FLAGS.items():
        flags |= flag if given & bit else 0
    if not flags & _CHANGING:
        is_random = path in (b"/dev/random", b"/dev/urandom")
        return process.add(File(os.open(path, flags, dir_fd=base), is_random))
    if flags & os.O_CREAT and path.endswith(b"/"):
        raise OSError(errno.EISDIR, "")
    with resolved(base, path, follow=not flags & (os.O_NOFOLLOW | os.O_EXCL)) as entry:
        process.fence.check_contents(entry.path)
        mode &= 0o777 & ~process.umask
        opened = os.open(entry.name, flags | os.O_NOFOLLOW, mode, dir_fd=entry.folder)
    return process.add(File(opened))


@CALLS(45)
def truncate(caller: Caller, address: int, size: Long) -> None:
    number = openat(caller, _AT_FDCWD, address, 0o1, 0)
    try:
        descriptors.ftruncate(caller, number, size)
    finally:
        descriptors.close(caller, number)


@CALLS(34)
def mkdirat(caller: Caller, folder: Int, address: int, mode: Int) -> None:
    with _entry(caller, folder, address, exists=False) as entry:
        os.mkdir(entry.name, mode & 0o777 & ~caller.process.umask, dir_fd=entry.folder)


@CALLS(35)
def unlinkat(caller: Caller, folder: Int, address: int, flags: Int) -> None:
    with _entry(caller, folder, address, exists=True) as entry:
        (os.rmdir if flags & _AT_REMOVEDIR else os.unlink)(entry.name, dir_fd=entry.folder)


@CALLS(36)
def symlinkat(caller: Caller, target: int, folder: Int, address: int) -> None:
    with _entry(caller, folder, address, exists=False) as entry:
        os.symlink(caller.path(target), entry.name, dir_fd=entry.folder)


@CALLS(37)
def linkat(caller: Caller, folder: Int, old: int, new_folder: Int, new: int, flags: Int) -> None:
    """A file outside the fence gets no name inside it, through which it could be written."""
    with (
        _entry(caller, folder, old, exists=True, follow=bool(flags & _AT_FOLLOW)) as source,
        _entry(caller, new_folder, new, exists=False) as target,
    ):
        os.link(
            source.name,
            target.name,
            src_dir_fd=source.folder,
            dst_dir_fd=target.folder,
            follow_symlinks=False,
        )


@CALLS(276)
def renameat(caller: Caller, folder: Int, old: int, new_folder: Int, new: int, flags: Int) -> None:
    if flags:
        raise OSError(errno.EINVAL, "")
    with (
        _entry(caller, folder, old, exists=True) as source,
        _entry(caller, new_folder, new, exists=None) as target,
    ):
        os.rename(source.name, target.name, src_dir_fd=source.folder, dst_dir_fd=target.folder)


@CALLS(53)
def fchmodat(caller: Caller, folder: Int, address: int, mode: Int) -> None:
    with _resolved(caller, folder, address, follow=True) as entry:
        caller.process.fence.check(entry.path)
        os.chmod(entry.name, mode & 0o777, dir_fd=entry.folder)


@CALLS(88)
def utimensat(caller: Caller, folder: Int, address: int, times: int, flags: Int) -> None:
    given = caller.space.unpack("4q", times) if times else (0, _UTIME_NOW) * 2

    def stamps(found: os.stat_result) -> tuple[int, int]:
        first, second = (
            {_UTIME_NOW: time.time_ns(), _UTIME_OMIT: old}.get(part, whole * 10**9 + part)
            for old, whole, part in (
                (found.st_atime_ns, *given[:2]),
                (found.st_mtime_ns, *given[2:]),
            )
        )
        return first, second

    if not address:
        caller.process.fence.check(location(descriptor := caller.descriptor(folder)))
        os.utime(descriptor, ns=stamps(os.fstat(descriptor)))
        return
    with _resolved(caller, folder, address, follow=not flags & _AT_NOFOLLOW) as entry:
        new = stamps(os.lstat(entry.name, dir_fd=entry.folder))
        caller.process.fence.check(entry.path)
        os.utime(entry.name, ns=new, dir_fd=entry.folder, follow_symlinks=False)


def _status(caller: Caller, folder: int, address: int, flags: int) -> os.stat_result:
    path = caller.path(address)
    if (number := _own_file(path)) is not None:
        return os.fstat(caller.descriptor(number))
    base = _base(caller, folder, path)
    if not path and flags & _AT_EMPTY_PATH:
        return os.fstat(base)
    return os.stat(path, dir_fd=base, follow_symlinks=not flags & _AT_NOFOLLOW)


@CALLS(79)
def fstatat(caller: Caller, folder: Int, address: int, result: int, flags: Int) -> None:
    descriptors.give_status(caller.space, result, _status(caller, folder, address, flags))


@CALLS(48, 439)
def faccessat(caller: Caller, folder: Int, address: int, mode: Int) -> None:
    _status(caller, folder, address, 0)
    path = caller.path(address)
    if not os.access(path, mode, dir_fd=_base(caller, folder, path)):
        raise OSError(errno.EACCES, "")


@CALLS(78)
def readlinkat(caller: Caller, folder: Int, address: int, result: int, size: int) -> int:
    path = caller.path(address)
    if path == b"/proc/self/exe":
        target = bytes(caller.launched.job.executable.resolve())
    elif found := _OWN_FILE.fullmatch(path):
        target = bytes(location(caller.descriptor(int(found[1]))))
    else:
        target = os.readlink(path, dir_fd=_base(caller, folder, path))
    caller.space.write(result, target[:size])
    return len(target[:size])


@CALLS(49)
def chdir(caller: Caller, address: int) -> None:
    descriptors.enter(caller, caller.process.folder, caller.path(address))


@CALLS(17)
def getcwd(caller: Caller, address: int, size: int) -> int:
    if len(path := bytes(location(caller.process.folder)) + b"\0") > size:
        raise OSError(errno.ERANGE, "")
    caller.space.write(address, path)
    return len(path)


@CALLS(166)
def umask(caller: Caller, mask: Int) -> int:
    old, caller.process.umask = caller.process.umask, mask & 0o777
    return old
