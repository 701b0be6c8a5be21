"""Turning the records of one core's log into text, in either dialect of `DPRINT`."""

import struct
from dataclasses import dataclass
from string import Formatter as FormatParser

import numpy as np

from waferlab.firmware.riscv.elf import Executable
from waferlab.firmware.tensix.print_log import Record

Value = str | int | float

_RADIXES = {8: "o", 16: "x"}
_STREAM_PRECISION = 6


@dataclass
class _Style:
    """What a stream's manipulators have set."""

    base: int = 10
    width: int = 0
    precision: int = _STREAM_PRECISION
    fixed: int = 0


class Formatter:
    def __init__(self, executable: Executable) -> None:
        self._executable, self._style = executable, _Style()
        self._high: int | None = None
        self._letters = bytearray()
        self._open: list[tuple[Record, list[Value]]] = []  # formats and groups that have not ended

    def take(self, kind: int, word: int) -> str:
        """The text that this record completes."""
        if kind >= len(Record):
            return "<the log of printed text was overwritten>"
        value = self._value(Record(kind), word)
        if value is None:
            return ""
        if self._open:
            self._open[-1][1].append(value)
            return ""
        return self._streamed(value)

    def _value(self, record: Record, word: int) -> Value | None:
        high, self._high = self._high, None
        size = 4 if high is None else 8
        data = ((high or 0) << 32 | word).to_bytes(size, "little")
        match record:
            case Record.FORMAT | Record.GROUP:
                self._open.append((record, []))
            case Record.END if self._open:
                opened, values = self._open.pop()
                if opened is Record.FORMAT and values:
                    return _filled(str(values[0]), values[1:])
                return "".join(map(_plain, values))
            case Record.HIGH:
                self._high = word
            case Record.LETTER if word:
                self._letters.append(word & 0xFF)
            case Record.LETTER:
                letters, self._letters = self._letters, bytearray()
                return letters.decode(errors="replace")
            case Record.TEXT:
                return self._constant(word)
            case Record.CHARACTER:
                return chr(word & 0xFF)
            case Record.BOOLEAN:
                return bool(word)
            case Record.SIGNED | Record.UNSIGNED:
                return int.from_bytes(data, "little", signed=record is Record.SIGNED)
            case Record.FLOAT:
                return _Single(struct.unpack_from("<f", data)[0])
            case Record.DOUBLE:
                return float(struct.unpack("<d", data.ljust(8, b"\0"))[0])
            case Record.POINTER:
                return f"{word:#x}"
            case Record.BASE | Record.WIDTH | Record.PRECISION | Record.FIXED:
                setattr(self._style, record.name.lower(), word & 0xFF)
        return None

    def _constant(self, address: int) -> str:
        data = self._executable.contents(range(address, self._executable.segments[-1].end))
        return data.partition(b"\0")[0].decode(errors="replace")

    def _streamed(self, value: Value) -> str:
        """As C++'s streams show it, except that a width holds for every number that follows."""
        style = self._style
        if isinstance(value, str):
            return value
        if isinstance(value, float):
            return f"{value:{style.width or ''}.{style.precision}{'f' if style.fixed else 'g'}}"
        return f"{int(value):{style.width or ''}{_RADIXES.get(style.base, 'd')}}"


class _Single(float):
    """An f32, whose shortest digits are fewer than a double's."""


def _plain(value: Value) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return str(np.float32(value) if isinstance(value, _Single) else value).removesuffix(".0")
    return str(value)


def _filled(template: str, values: list[Value]) -> str:
    """The fields of C++'s {fmt} library are nearly Python's."""
    parts, following = [], iter(range(len(template)))
    try:
        for literal, field, spec, _ in FormatParser().parse(template):
            parts.append(literal)
            if field is not None:
                value = values[int(field) if field else next(following)]
                parts.append(format(value, spec) if spec else _plain(value))
    except (ValueError, IndexError):
        shown = ", ".join(map(_plain, values))
        return f"<the format {template!r} does not fit its values: {shown}>\n"
    return "".join(parts)
