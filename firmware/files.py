"""Reading the user's files, and writing them without ever leaving half of one."""

import errno
import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from waferlab.firmware.errors import InputError

MAX_SOURCE_BYTES = 4 << 20


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_SOURCE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_SOURCE_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_SOURCE_BYTES >> 20} MiB")
    return data


def read_source(path: Path) -> str:
    try:
        return read_bytes(path).decode()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: this is not UTF-8 text; save it as UTF-8") from None


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Replace the file at `path` with `data`, or raise OSError and leave it as it was."""
    with replacing(path) as partial:
        partial.write_bytes(data)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A file to write, which takes the place of `path` only if the block ends well."""
    check_writable(path)
    if is_device(Path(path)):
        yield Path(path)
        return
    target = Path(path).resolve()  # so that a symbolic link stays one
    temporary = target.with_name(f".waferlab-{secrets.token_hex(8)}")
    try:
        temporary.touch(exist_ok=False)
        yield temporary
        with temporary.open("ab") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        temporary.unlink(missing_ok=True)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise OSError now if `path` plainly cannot be written, rather than after a long run."""
    given = Path(path)
    target = Path(os.path.realpath(given))
    folder = target.parent
    if target.is_symlink():
        problem = errno.ELOOP
    elif given.is_dir():
        problem = errno.EISDIR
    elif given.exists() and not os.access(given, os.W_OK):
        problem = errno.EACCES
    elif is_device(given):
        return
    elif not folder.is_dir():
        problem = errno.ENOTDIR if folder.exists() else errno.ENOENT
    elif not os.access(folder, os.W_OK | os.X_OK):
        problem = errno.EACCES
    else:
        return
    raise OSError(problem, os.strerror(problem), os.fspath(path))


def digest(path: Path) -> str:
    """The SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_device(path: Path) -> bool:
    """Whether `path` is something like /dev/stdout, which is written to and never replaced."""
    return path.exists() and not path.is_file()


def check_version(file: Path | str, found: int, newest: int) -> None:
    """Refuse a file that a later release wrote."""
    if found > newest:
        raise InputError(
            f"{file} has format version {found}, and this waferlab reads up to "
            f"version {newest}: upgrade waferlab"
        )
