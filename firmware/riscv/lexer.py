"""Source text into statements, and statements into labels, operands and strings."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from waferlab.firmware.riscv.spans import Line, Span

NAME = r"[A-Za-z_.$][A-Za-z0-9_.$]*"
STRING = r'"(?:[^"\\\n]|\\.)*+"'
CHARACTER = r"'(?:\\(?:[0-7]{1,3}|x[0-9A-Fa-f]+|.)|[^\\\n])'?"
SYMBOL = f"{NAME}|{STRING}"

_LITERAL = f"{STRING}|{CHARACTER}"
_COMMENT = re.compile(rf'({_LITERAL}|".*)|#.*|//.*|/\*(?s:.*?)\*/|(/\*(?s:.*))')
_STATEMENT = re.compile(rf"(?:[^;\"']+|{_LITERAL}|\".*|')++")
_LABEL = re.compile(rf"({SYMBOL}|[0-9]+)\s*:\s*")
_HEAD = re.compile(rf"({SYMBOL})\s*(=(?!=))?")
_PUNCTUATION = re.compile(rf'{_LITERAL}|".*|[(),]')
_KEYWORD = re.compile(rf"({NAME})\s*=(?!=)")
_ESCAPE = re.compile(rb"\\([0-7]{1,3}|[xX][0-9A-Fa-f]+|.)")
_ESCAPED = dict(zip(b"abfnrtv\\\"'", b"\a\b\f\n\r\t\v\\\"'", strict=True))


@dataclass(slots=True)
class Statement:
    """An instruction, directive or macro call. `name` is `head` in lower case."""

    name: str
    head: Span
    rest: Span

    def operands(self, least: int = 0, most: int | None = None) -> list[Span]:
        """The operands, which must number from `least` to `most`."""
        found = split_operands(self.rest)
        if len(found) < least or (most is not None and len(found) > most):
            wanted = f"at least {least}" if most is None else f"{least} to {most}"
            wanted = str(least) if least == most else wanted
            plural = "" if (least if most is None else most) == 1 else "s"
            where = self.head if len(found) < least else found[most or 0]
            raise where.error(f"{self.name} takes {wanted} operand{plural}, not {len(found)}")
        return found


def split_source(
    source: str, file: str, caller: Line | None = None, relation: str = ""
) -> Iterator[Span]:
    """The statements of a file, labels included, without comments."""
    source = re.sub("\r\n?", "\n", source.removeprefix("\ufeff"))
    texts = source.split("\n")

    def blank(match: re.Match[str]) -> str:
        if match[2]:
            index = source.count("\n", 0, match.start())
            column = match.start() - source.rfind("\n", 0, match.start()) - 1
            line = Line(file, index + 1, texts[index], caller, relation)
            raise Span("/*", column, line).error("this comment has no closing */")
        return match[1] or "\n".join(" " * len(row) for row in match[0].split("\n"))

    for index, code in enumerate(_COMMENT.sub(blank, source).split("\n")):
        if code and not code.isspace():
            line = Line(file, index + 1, texts[index], caller, relation)
            yield from split_statements(Span(code, 0, line))


def split_statements(span: Span) -> list[Span]:
    """The parts of a line between semicolons."""
    if ";" not in span.text:
        return [span.part(0)]
    return [span.part(*match.span()) for match in _STATEMENT.finditer(span.text)]


def split_labels(span: Span) -> tuple[list[Span], Span]:
    """The labels that start a statement, and what follows them."""
    labels, position = [], 0
    while match := _LABEL.match(span.text, position):
        labels.append(span.part(*match.span(1)))
        position = match.end()
    return labels, span.part(position) if labels else span


def parse_statement(span: Span) -> Statement:
    """A statement without labels. `name = value` comes back with the name "="."""
    match = _HEAD.match(span.text)
    if not match:
        raise span.error(f"expected a label, an instruction or a directive, not {span.quoted}")
    head = Span(match[1], span.column, span.line)
    return Statement(match[2] or match[1].lower(), head, span.part(match.end()))


def split_operands(span: Span) -> list[Span]:
    """The parts between the commas that are outside brackets and strings."""
    if not span.text:
        return []
    operands, start, depth = [], 0, 0
    for match in _PUNCTUATION.finditer(span.text):
        mark = match[0]
        if mark == "," and depth <= 0:
            operands.append(span.part(start, match.start()))
            start = match.end()
        else:
            depth += (mark == "(") - (mark == ")")
    operands.append(span.part(start))
    return operands


def split_keyword(span: Span) -> tuple[Span | None, Span]:
    """The two sides of `name=value`; the first is None if there is no name."""
    match = _KEYWORD.match(span.text)
    return (span.part(0, match.end(1)), span.part(match.end())) if match else (None, span)


def symbol_name(span: Span) -> str:
    """A symbol as it is written: bare, or in double quotes."""
    if not re.fullmatch(SYMBOL, span.text):
        raise span.error(f"expected a name, not {span.quoted}")
    return span.text[1:-1] if span.text[0] == '"' else span.text


def string_bytes(span: Span) -> bytes:
    if not re.fullmatch(STRING, span.text):
        raise span.error(f"expected a string between double quotes, not {span.quoted}")
    return unescape(span.text[1:-1], span)


def string_text(span: Span) -> str:
    return string_bytes(span).decode(errors="replace")


def unescape(text: str, span: Span) -> bytes:
    def replace(match: re.Match[bytes]) -> bytes:
        escape = match[1]
        if escape[0] in b"01234567":
            return bytes([int(escape, 8) & 0xFF])
        if len(escape) > 1:
            return bytes([int(escape[1:], 16) & 0xFF])
        if escape[0] not in _ESCAPED:
            raise span.error(f"\\{escape.decode(errors='replace')} is not an escape")
        return bytes([_ESCAPED[escape[0]]])

    return _ESCAPE.sub(replace, text.encode(errors="replace"))
