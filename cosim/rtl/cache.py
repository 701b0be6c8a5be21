"""The user's cache of tools and builds."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from waferlab.cosim.rtl.commands import progress
from waferlab.firmware.errors import InputError


def cache_folder() -> Path:
    """WAFERLAB_CACHE, or else the platform's usual place. It may not exist yet."""
    chosen = os.environ.get("WAFERLAB_CACHE")
    return (
        Path(chosen).expanduser().resolve() if chosen else platformdirs.user_cache_path("waferlab")
    )


def entry_path(kind: str, key: Iterable[str]) -> Path:
    """Where the entry for `key` lies. If that folder exists, the entry is whole."""
    digest = hashlib.sha256()
    for part in key:
        digest.update(hashlib.sha256(part.encode()).digest())
    return cache_folder() / kind / digest.hexdigest()[:20]


def cached(kind: str, key: Iterable[str], build: Callable[[Path], None]) -> Path:
    """The folder for `key`, which `build` fills if no run has done so yet.

    `key` must hold everything that decides the contents. `build` works in another folder, which is
    renamed when it returns, so an interrupted build is never mistaken for a whole one. A second
    run that wants the same entry waits for the first.
    """
    entry = entry_path(kind, key)
    if entry.is_dir():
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
        if not entry.is_dir():
            _fill(entry, build)
    finally:
        lock.release()
    return entry


def _fill(entry: Path, build: Callable[[Path], None]) -> None:
    prefix = f"{entry.name}.partial-"
    for abandoned in entry.parent.glob(f"{prefix}*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    # A fresh name, since the compiler of a killed run may still be writing under the old one.
    partial = Path(tempfile.mkdtemp(prefix=prefix, dir=entry.parent))
    try:
        build(partial)
        partial.rename(entry)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
