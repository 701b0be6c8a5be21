"""The user's cache of tools and builds."""

import hashlib
import json
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Protocol

import platformdirs
from filelock import FileLock, Timeout

from waferlab.cosim.rtl.commands import progress
from waferlab.firmware.errors import InputError
from waferlab.firmware.files import digest


class Seal(Protocol):
    """How an entry is known to be as it was built. What it notes lies beside the entry."""

    def make(self, built: Path, entry: Path) -> None:
        """Note the folder `built`, which is about to become `entry`."""

    def holds(self, entry: Path) -> bool: ...


class Digests:
    """Reads every file at each use, which takes a millisecond for each megabyte."""

    def make(self, built: Path, entry: Path) -> None:
        entry.with_suffix(".sums").write_bytes(self._listing(built))

    def holds(self, entry: Path) -> bool:
        try:
            return entry.is_dir() and entry.with_suffix(".sums").read_bytes() == self._listing(
                entry
            )
        except OSError:
            return False

    def _listing(self, folder: Path) -> bytes:
        files = (path for path in sorted(folder.rglob("*")) if path.is_file())
        listing = {
            str(path.relative_to(folder)): [digest(path), bool(path.stat().st_mode & stat.S_IXUSR)]
            for path in files
        }
        return json.dumps(listing).encode()


_DIGESTS = Digests()


def cache_folder() -> Path:
    """WAFERLAB_CACHE, or else the platform's usual place. It may not exist yet."""
    chosen = os.environ.get("WAFERLAB_CACHE")
    return (
        Path(chosen).expanduser().resolve() if chosen else platformdirs.user_cache_path("waferlab")
    )


def entry_path(kind: str, key: Iterable[str]) -> Path:
    """Where the entry for `key` lies."""
    whole = hashlib.sha256()
    for part in key:
        whole.update(hashlib.sha256(part.encode()).digest())
    return cache_folder() / kind / whole.hexdigest()[:20]


def cached(
    kind: str, key: Iterable[str], build: Callable[[Path], None], seal: Seal = _DIGESTS
) -> Path:
    """The folder for `key`, which `build` fills if no run has done so yet, or if it is damaged.

    `key` must hold everything that decides the contents. `build` works in another folder, which is
    renamed when it returns, so an interrupted build is never mistaken for a whole one. A second
    run that wants the same entry waits for the first.
    """
    entry = entry_path(kind, key)
    if seal.holds(entry):
        return entry
    lock = FileLock(entry.with_suffix(".lock"))
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=2)
        except Timeout:
            progress(f"waiting for another run that is building the same {kind}")
            lock.acquire()
    except OSError as error:
        raise InputError(
            f"cannot write to the cache {cache_folder()}: {error.strerror}; "
            "set WAFERLAB_CACHE to another folder"
        ) from None
    try:
        if not seal.holds(entry):
            if entry.exists():
                progress(f"{entry} is damaged or has no checksums, so it is made again")
            _fill(entry, build, seal)
    finally:
        lock.release()
    return entry


def _fill(entry: Path, build: Callable[[Path], None], seal: Seal) -> None:
    prefix = f"{entry.name}.partial-"
    for abandoned in entry.parent.glob(f"{prefix}*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    # A fresh name, since the compiler of a killed run may still be writing under the old one.
    partial = Path(tempfile.mkdtemp(prefix=prefix, dir=entry.parent))
    try:
        (built := partial / "new").mkdir()
        build(built)
        if os.path.lexists(entry):
            entry.rename(partial / "damaged")
        seal.make(built, entry)
        built.rename(entry)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
