"""The tagged halfwords that <debug> and <simprint> write: library/host/records.csl, read back."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from waferlab.firmware.errors import RunError


class Tag(IntEnum):
    BOOL = 1
    U8 = 2
    I8 = 3
    U16 = 4
    I16 = 5
    F16 = 6
    BF16 = 7
    U32 = 8
    I32 = 9
    F32 = 10
    TIMESTAMP = 11
    STRING = 12
    FORMAT = 13
    U64 = 14
    I64 = 15


class Record(NamedTuple):
    tag: Tag
    value: Any  # a bool, an int, a numpy float, or a text's bytes


# In halfwords. The others take one.
_LENGTHS = {Tag.U32: 2, Tag.I32: 2, Tag.F32: 2, Tag.TIMESTAMP: 3, Tag.U64: 4, Tag.I64: 4}
_TEXTS = Tag.STRING, Tag.FORMAT
TAG_BITS = 4  # a text's length in bytes lies above its tag


def decode(halfwords: Sequence[int]) -> tuple[list[Record], int]:
    """The whole records at the start, and how many halfwords they take."""
    records, at = [], 0
    while at < len(halfwords):
        length, number = divmod(halfwords[at], 1 << TAG_BITS)
        if number not in list(Tag):
            raise RunError("a buffer of <debug> or <simprint> was overwritten by the program")
        tag = Tag(number)
        end = at + 1 + ((length + 1) // 2 if tag in _TEXTS else _LENGTHS.get(tag, 1))
        if end > len(halfwords):
            break
        data = np.array(halfwords[at + 1 : end], "<u2").tobytes()
        records.append(Record(tag, data[:length] if tag in _TEXTS else _number(tag, data)))
        at = end
    return records, at


def _number(tag: Tag, data: bytes) -> Any:
    match tag:
        case Tag.BOOL:
            return any(data)
        case Tag.F16:
            return np.frombuffer(data, "<f2")[0]
        case Tag.BF16 | Tag.F32:
            return np.frombuffer(data.rjust(4, b"\0"), "<f4")[0]
    return int.from_bytes(data, "little", signed=tag in (Tag.I8, Tag.I16, Tag.I32, Tag.I64))
