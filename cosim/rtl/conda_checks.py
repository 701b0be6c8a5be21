"""Whether installed conda packages, and their downloads, are still whole."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from waferlab.firmware.files import digest

_DAMAGE = OSError, ValueError, KeyError, TypeError  # what reading a damaged record may raise
_BYTECODE = "__pycache__"  # Python rewrites it, as after a copy
_WHOLE_IN_THIS_PROCESS: set[Path] = set()


class Installed:
    """The `Seal` of a prefix, which is too large to read at every start.

    It is read, against conda's own digests, only when a file's size or times differ from those
    noted the last time that it was whole.
    """

    def __init__(self, spec: str) -> None:
        self._package = _package(spec)

    def make(self, built: Path, entry: Path) -> None:
        os.sync()  # a power cut must not leave the note without the files
        entry.with_suffix(".times").write_bytes(_times(built))

    def holds(self, entry: Path) -> bool:
        if entry in _WHOLE_IN_THIS_PROCESS and entry.is_dir():
            return True
        note = entry.with_suffix(".times")
        try:
            times = _times(entry)
            if not (note.is_file() and note.read_bytes() == times):
                if not self._is_whole(entry):
                    return False
                with suppress(OSError):  # a read-only cache still serves
                    note.write_bytes(times)
        except _DAMAGE:
            return False
        _WHOLE_IN_THIS_PROCESS.add(entry)
        return True

    def _is_whole(self, prefix: Path) -> bool:
        records = [json.loads(path.read_bytes()) for path in prefix.glob("conda-meta/*.json")]
        needed = {self._package, *(_package(spec) for each in records for spec in each["depends"])}
        missing = needed - {each["name"] for each in records}
        return (
            all(name.startswith("__") for name in missing)  # those stand for the system
            and os.access(prefix / "bin" / self._package, os.X_OK)
            and all(_match(prefix, each["paths_data"]["paths"]) for each in records)
        )


def drop_damaged_downloads(downloads: Path) -> None:
    """A prefix is made of hard links to its downloads, so the two are often damaged together."""
    for package in downloads.glob("[!.]*/"):
        with suppress(*_DAMAGE):
            json.loads((package / "info" / "index.json").read_bytes())
            if _match(package, json.loads((package / "info" / "paths.json").read_bytes())["paths"]):
                continue
        shutil.rmtree(package)


def _package(spec: str) -> str:
    return re.split(r"[\s<>=!~\[]", spec)[0]


def _match(folder: Path, files: Iterable[Mapping[str, Any]]) -> bool:
    for file in files:
        path, wanted = folder / file["_path"], file.get("sha256_in_prefix") or file.get("sha256")
        if _BYTECODE in path.parts:
            continue
        if not os.path.lexists(path):
            return False
        if file["path_type"] == "hardlink" and wanted and digest(path) != wanted:
            return False
    return True


def _times(prefix: Path) -> bytes:
    def lines(folder: str | Path) -> Iterator[str]:
        for each in os.scandir(folder):
            if not each.is_dir(follow_symlinks=False):
                status = each.stat(follow_symlinks=False)
                yield f"{each.name} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            elif each.name != _BYTECODE:
                yield from lines(each.path)

    return hashlib.sha256(os.fsencode("\n".join(sorted(lines(prefix))))).hexdigest().encode()
