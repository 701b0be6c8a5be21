"""Giving the lines that an executable names their text."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from waferlab.firmware.diagnostics import nearby, printable
from waferlab.firmware.image import SourceLine


class Quoter:
    """`texts` are sources by path. Any other is read from its file, if that can be done."""

    def __init__(self, texts: Mapping[str, str] | None = None) -> None:
        self._texts = {file: text.split("\n") for file, text in (texts or {}).items()}
        self._quoted: dict[SourceLine, SourceLine] = {}

    def __call__(self, line: SourceLine) -> SourceLine:
        if line not in self._quoted:
            text = "".join(self._lines(line.file)[line.line - 1 : line.line])
            self._quoted[line] = replace(line, file=nearby(line.file), text=printable(text.strip()))
        return self._quoted[line]

    def _lines(self, file: str) -> list[str]:
        if file not in self._texts:
            path = Path(file)
            try:
                text = path.read_text("utf-8-sig", "replace") if path.is_file() else ""
            except OSError:
                text = ""
            self._texts[file] = text.split("\n")
        return self._texts[file]
