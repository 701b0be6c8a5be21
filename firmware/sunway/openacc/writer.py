"""Builds a file from generated lines and pieces of the user's, each marked with the user's line."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from waferlab.firmware.sunway.openacc.directives import Directive
from waferlab.firmware.sunway.openacc.source import ENCODING, Source

INDENT = 4
_CONDITIONAL = re.compile(r"\s*#\s*(if|el|en)")


class Writer:
    def __init__(self, source: Source, directives: Iterable[Directive]) -> None:
        self.source = source
        self.lines: list[tuple[int, str]] = []  # with the user's line, or 0 if it follows on
        self.edits: dict[tuple[int, int], str] = {}  # made to whatever is copied
        self.margin = 0
        self.at = 0  # the offset whose line the generated lines bear
        for each in directives:
            text = re.sub(r"\\(?=\s*\n)|/(?=\*)|(?<=\*)/", "", source.text[each.begin : each.end])
            if text:
                self.edits[each.begin, each.end] = f"/* {text} */"

    def add(self, *lines: str) -> None:
        number = self.source.line(self.at)
        self.lines += [(number, (" " * self.margin + line).rstrip()) for line in lines]

    @contextmanager
    def block(self, opening: str = "{", closing: str = "}") -> Iterator[None]:
        at = self.at
        self.add(opening)
        self.margin += INDENT
        yield
        self.margin, self.at = self.margin - INDENT, at
        self.add(closing)

    def replace(self, begin: int, end: int, text: str) -> None:
        self.edits[begin, end] = text + "\n" * self.source.text.count("\n", begin, end)

    def edited(self, begin: int, end: int) -> str:
        pieces = []
        for (first, last), text in sorted(self.edits.items()):
            if begin <= first and last <= end:
                pieces += [self.source.text[begin:first], text]
                begin = last
        return "".join([*pieces, self.source.text[begin:end]])

    def copy(
        self, begin: int, end: int, shift: int = 0, around: tuple[str, str] = ("", "")
    ) -> None:
        """The user's text, moved right by `shift` columns."""
        first, *rest = self.edited(begin, end).join(around).replace("\r\n", "\n").split("\n")
        lines = [" " * self.source.margin(begin) + first.lstrip(), *rest]
        is_continued, number = False, self.source.line(begin)
        for at, line in enumerate(lines):
            text = line.lstrip(" \t")
            margin = len(line[: len(line) - len(text)].expandtabs(INDENT)) + shift
            if text or is_continued or 0 < at < len(rest):
                shown = line if is_continued else (" " * margin + text if text else "")
                self.lines.append((number + at if number else 0, shown))
                number = 0
            is_continued = line.rstrip().endswith("\\")

    @contextmanager
    def balanced(self, begin: int, end: int) -> Iterator[None]:
        """For copying text that may start or end in the active branch of an `#if`."""
        depth = lowest = 0
        for first, last in self.source.directives:
            if begin <= first < end and (
                found := _CONDITIONAL.match(self.source.text, first, last)
            ):
                depth += {"if": 1, "el": 0, "en": -1}[found[1]]
                lowest = min(lowest, depth - (found[1] == "el"))
        self.add(*["#if 1"] * -lowest)
        yield
        self.add(*["#endif"] * (depth - lowest))

    def plain(self) -> bytes:
        return "".join(f"{text}\n" for _, text in self.lines).encode(ENCODING)

    def marked(self) -> bytes:
        """With `#line`, so that messages, faults and profiles name the user's file."""
        name = "".join(
            chr(byte) if chr(byte).isascii() and chr(byte).isalnum() else f"\\{byte:03o}"
            for byte in os.fsencode(self.source.name)
        )
        return "".join(
            f'#line {number} "{name}"\n{text}\n' if number else f"{text}\n"
            for number, text in self.lines
        ).encode(ENCODING)
