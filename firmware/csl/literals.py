"""The values of numbers, characters and strings as they are written."""

import math
import re

from waferlab.firmware.csl import limits
from waferlab.firmware.errors import InputError

_ESCAPES = {"n": b"\n", "r": b"\r", "t": b"\t", "0": b"\0", "\\": b"\\", "'": b"'", '"': b'"'}


def read_number(text: str) -> int | float:
    text = text.lower()
    if len(text) > limits.INTEGER_BITS // 4:
        raise InputError(f"a number may have at most {limits.INTEGER_BITS // 4:,} digits")
    hexadecimal = text.startswith("0x")
    try:
        if "." not in text and ("p" if hexadecimal else "e") not in text:
            return int(text, 0 if text.startswith(("0x", "0o", "0b")) else 10)
        value = float.fromhex(text) if hexadecimal else float(text)
    except (ValueError, OverflowError):
        value = math.inf
    if math.isinf(value):
        raise InputError(f"`{text[:40]}` is not a number that CSL can hold")
    return value


def read_string(quoted: str) -> bytes:
    def unescape(match: re.Match[bytes]) -> bytes:
        code = match[1].decode("latin-1")
        if len(code) == 3:
            return bytes.fromhex(code[1:])
        if code not in _ESCAPES:
            raise InputError(
                f"\\{code} is no escape; there are \\n \\r \\t \\\\ \\' \\\" and \\xNN"
            )
        return _ESCAPES[code]

    data = quoted[1:-1].encode(errors="surrogateescape")
    return re.sub(rb"\\(x[0-9a-fA-F]{2}|.)", unescape, data)


def read_character(quoted: str) -> int:
    data = read_string(quoted)
    if len(data) != 1:
        raise InputError(f"a character is one byte, and this has {len(data)}")
    return data[0]
