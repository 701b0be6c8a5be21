"""Where a piece of source text came from, and the errors that point at it."""

from __future__ import annotations

from dataclasses import dataclass

from waferlab.firmware.diagnostics import printable
from waferlab.firmware.errors import InputError
from waferlab.firmware.image import SourceLine

PRELUDE = "<prelude>"
_SHOWN_COLUMNS = 100  # on each side of the caret
_SHOWN_CALLERS = 4  # at each end of a long chain


class AssemblyError(InputError):
    """A mistake in assembly source. The message gives the place, the cause and the line."""


@dataclass(slots=True)
class Line:
    """A line as the assembler sees it: in a macro, with the arguments filled in."""

    file: str
    number: int
    text: str
    caller: Line | None = None
    relation: str = ""  # to the caller, as in "included from"

    def as_written_by_user(self) -> SourceLine:
        line = self
        while line.file == PRELUDE and line.caller:
            line = line.caller
        return SourceLine(line.file, line.number, line.text.strip())

    def __str__(self) -> str:
        return f"{self.file}:{self.number}"


@dataclass(slots=True)
class Span:
    """Part of a line, starting at `column`, which counts from 0."""

    text: str
    column: int
    line: Line

    def part(self, start: int, end: int | None = None) -> Span:
        """A slice, without the blanks round it."""
        text = self.text[start:end]
        trimmed = text.lstrip()
        return Span(trimmed.rstrip(), self.column + start + len(text) - len(trimmed), self.line)

    @property
    def quoted(self) -> str:
        """The text, as a message shows it."""
        if not self.text:
            return "nothing"
        return repr(self.text if len(self.text) <= 40 else self.text[:37] + "...")

    def error(self, cause: str) -> AssemblyError:
        return AssemblyError(self.report(f"error: {cause}"))

    def report(self, headline: str) -> str:
        """The place and the headline, the line with a caret, and how the line was reached."""
        start = max(0, self.column - _SHOWN_COLUMNS)
        shown = self.line.text[start : self.column + _SHOWN_COLUMNS].rstrip()
        indent = len(printable(self.line.text[start : self.column]))
        rows = [
            f"{self.line}:{self.column + 1}: {headline}",
            f"    {printable(shown)}",
            f"    {' ' * indent}^",
            *_callers(self.line),
        ]
        return "\n".join(rows)


def _callers(line: Line) -> list[str]:
    rows = []
    while line.caller:
        text = printable(line.caller.text.strip()[:_SHOWN_COLUMNS])
        rows.append(f"  {line.relation} {line.caller}: {text}")
        line = line.caller
    if (hidden := len(rows) - 2 * _SHOWN_CALLERS) > 1:
        rows[_SHOWN_CALLERS:-_SHOWN_CALLERS] = [f"  ... {hidden} more ..."]
    return rows
