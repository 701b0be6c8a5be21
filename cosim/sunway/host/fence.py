"""Which files a program may change.

The kernel resolves each folder, and the open folder says where it really is. The last name is then
used from that folder, and never followed. So no `..` or symbolic link can lead elsewhere.
"""

import errno
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from waferlab.cosim.run import messages
from waferlab.cosim.run.options import AnyPath
from waferlab.cosim.sunway.options import WRITABLE_VARIABLE
from waferlab.firmware.diagnostics import printable
from waferlab.firmware.errors import InputError

FOLDER = os.O_PATH | os.O_DIRECTORY

_HARMLESS = {Path("/dev", name) for name in ("null", "zero", "full")}
_MOST_LINKS = 40


def location(descriptor: int) -> Path:
    return Path(f"/proc/self/fd/{descriptor}").readlink()


class Entry(NamedTuple):
    """A name in an open folder. The name is `.` for that folder itself."""

    folder: int
    name: bytes

    @property
    def path(self) -> Path:
        return location(self.folder) / os.fsdecode(self.name)

    @property
    def mode(self) -> int | None:
        """None if there is no such entry."""
        try:
            return os.stat(self.name, dir_fd=self.folder, follow_symlinks=False).st_mode
        except FileNotFoundError:
            return None


@contextmanager
def resolved(base: int, path: bytes, *, follow: bool) -> Iterator[Entry]:
    """With `follow`, a symbolic link stands for the entry that it names."""
    if not path:
        raise OSError(errno.ENOENT, "")
    with ExitStack() as folders:
        for _ in range(_MOST_LINKS):
            head, name = os.path.split(path.rstrip(b"/") or b"/")
            if name in (b"", b".", b".."):
                head, name = path, b"."
            base = os.open(head or b".", FOLDER, dir_fd=base)
            folders.callback(os.close, base)
            mode = (entry := Entry(base, name)).mode
            if follow and mode and stat.S_ISLNK(mode):
                path = os.readlink(name, dir_fd=base)
                continue
            if mode and path.endswith(b"/") and not stat.S_ISDIR(mode):
                raise OSError(errno.ENOTDIR, "")
            yield entry
            return
        raise OSError(errno.ELOOP, "")


class Fence:
    """Round the working folder and the `others`."""

    def __init__(self, others: Sequence[AnyPath]) -> None:
        self._roots = [Path(each).expanduser().resolve() for each in (".", *others)]
        for root in self._roots:
            if not root.is_dir():
                raise InputError(f"{root} is to be writable, but it is not a folder")
        self._has_told = False

    def check_contents(self, path: Path) -> None:
        """Before a file is opened for writing."""
        if path not in _HARMLESS:
            self.check(path)

    def check_entry(self, entry: Entry) -> None:
        """Before an entry is made, moved or removed, which changes its folder."""
        self.check(entry.path, location(entry.folder))

    def check(self, path: Path, changed: Path | None = None) -> None:
        if any((changed or path).is_relative_to(root) for root in self._roots):
            return
        if not self._has_told:
            self._has_told = True
            messages.warn(
                f"the program was not allowed to change {printable(str(path))}, which is outside "
                f"the working folder. To allow that, name its folder in {WRITABLE_VARIABLE}"
            )
        raise OSError(errno.EACCES, "")
