"""Files that name their format, so that one is replaced only by another of its kind."""

import codecs
import json
from pathlib import Path
from typing import Any

from waferlab.firmware.errors import InputError

_HEAD_BYTES = 1 << 16


def header(format_: str, version: int, **contents: Any) -> dict[str, Any]:
    return {"format": format_, "version": version, **contents}


def as_json(document: dict[str, Any]) -> bytes:
    return f"{json.dumps(document, indent=2)}\n".encode()


def is_foreign(path: Path, format_: str) -> bool:
    """Whether there is a file that did not start as JSON of that format. Ours may be cut off."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = b"".join(file.read(_HEAD_BYTES).removeprefix(codecs.BOM_UTF8).split())
    mark = f'"format":"{"".join(format_.split())}"'.encode()
    return mark not in head and not (b"{" + mark).startswith(head)


def check_ours(path: Path, format_: str) -> None:
    if is_foreign(path, format_):
        raise InputError(
            f"{path} is in the way, and waferlab did not write it: move it, or choose another name"
        )


def check_version(path: Path, found: int, newest: int) -> None:
    if found > newest:
        raise InputError(
            f"{path} has format version {found}, and this waferlab reads up to "
            f"version {newest}: upgrade waferlab"
        )
