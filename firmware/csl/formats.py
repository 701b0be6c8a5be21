"""Files that start as JSON with their format and its version."""

import codecs
import json
from typing import Any

from waferlab.firmware.outputs import Recogniser

_HEAD_BYTES = 1 << 16


def header(format_: str, version: int, **contents: Any) -> dict[str, Any]:
    return {"format": format_, "version": version, **contents}


def as_json(document: dict[str, Any]) -> bytes:
    return f"{json.dumps(document, indent=2)}\n".encode()


def recogniser(format_: str) -> Recogniser:
    """It also knows a file that an editor has saved again, or that is cut off."""
    mark = f'"format":"{"".join(format_.split())}"'.encode()

    def is_ours(contents: bytes) -> bool:
        head = b"".join(contents[:_HEAD_BYTES].removeprefix(codecs.BOM_UTF8).split())
        return mark in head or (b"{" + mark).startswith(head)

    return is_ours
