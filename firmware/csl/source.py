"""CSL source files, places in them, and the errors that point at those."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from waferlab.firmware.csl.needs import Refusal
from waferlab.firmware.diagnostics import printable
from waferlab.firmware.errors import InputError
from waferlab.firmware.image import SourceLine
from waferlab.firmware.riscv import spans

LIBRARY = Path(__file__).with_name("library")
_LONGEST_LINE = 200  # as kept in a Program


@dataclass(frozen=True, eq=False)
class Source:
    name: str  # as messages show it
    path: Path
    lines: list[str]

    @property
    def is_ours(self) -> bool:
        return self.path.is_relative_to(LIBRARY)


class Span(NamedTuple):
    """Where something starts. Lines and columns count from 1."""

    source: Source
    line: int
    column: int

    @property
    def text(self) -> str:
        return self.source.lines[self.line - 1]

    def source_line(self) -> SourceLine:
        text = printable(self.text.strip()[:_LONGEST_LINE])
        return SourceLine(self.source.name, self.line, text)

    def report(self, headline: str, chain: Chain = ()) -> str:
        """The headline, this line with a caret, and the steps that led here."""
        first = line = spans.Line(self.source.name, self.line, self.text)
        for relation, span in chain:
            line.relation = relation
            line.caller = spans.Line(span.source.name, span.line, span.text)
            line = line.caller
        return spans.Span("", self.column - 1, first).report(headline)

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}"


Chain = Sequence[tuple[str, Span]]  # each step is a relation, such as "called from", and a place


class CslError(InputError):
    """A mistake in a CSL program. Calls add themselves to `chain` as it rises.

    The `refusal` of what one of our libraries does is shown where the program reaches that library.
    """

    def __init__(self, span: Span, cause: str, imports: Chain = ()) -> None:
        super().__init__(cause)
        self.span, self.cause = span, cause
        self.chain: list[tuple[str, Span]] = []
        self.imports = imports
        self.refusal: Refusal | None = None
        self.names: dict[Span, str] = {}  # what a step of the chain calls

    def __str__(self) -> str:
        steps = [*self.chain, *self.imports]
        theirs = [step for step in steps if not step[1].source.is_ours]
        if not (self.refusal and self.span.source.is_ours and theirs):
            return self.span.report(f"error: {self.cause}", steps)
        _, span = theirs[0]
        library = [("", self.span), *steps][steps.index(theirs[0])][1].source.name
        subject = f"{self.names[span]} of {library}" if span in self.names else library
        return span.report(f"error: {self.refusal.of(subject)}", theirs[1:])


def located(error: InputError, span: Span, imports: Chain = ()) -> CslError:
    """Code that knows no place raises a plain InputError, and the nearest node supplies one."""
    if isinstance(error, CslError):
        return error
    found = CslError(span, str(error), imports)
    found.refusal = error if isinstance(error, Refusal) else None
    return found


def reached(error: InputError, relation: str, span: Span, name: str = "") -> InputError:
    """The error, with one more step of how it was reached."""
    if isinstance(error, CslError):
        error.chain.append((relation, span))
        if name:
            error.names.setdefault(span, name)
    return error


def unsupported(what: str) -> InputError:
    return InputError(f"waferlab does not support {what}")
