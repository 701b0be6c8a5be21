"""The user's file as text: places in it, and messages that point at them.

Text is held as Latin-1, so that an index is clang's byte offset and any encoding survives.
"""

import re
from bisect import bisect_right

from waferlab.firmware.errors import InputError
from waferlab.firmware.riscv.spans import Line, Span

ENCODING = "latin-1"
_NOT_CODE = re.compile(
    r"""/\*.*?\*/ | //(?:\\[ \t\r]*\n|[^\n])* | \\[ \t\r]*\n
      | "(?:\\\r\n|\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*'""",
    re.DOTALL | re.VERBOSE,
)
_DIRECTIVE = re.compile(r"^[ \t]*(#.*?)\r?$", re.MULTILINE)
_BRACKET = re.compile(r"[][(){}]")
_BLANKS = re.compile(r"\s*")
_MARK = "\xef\xbb\xbf"  # of the byte order


class TranslationError(InputError):
    """The message gives the place, the cause, and the line with a caret."""


def readable(text: str) -> str:
    return text.encode(ENCODING).decode(errors="replace")


def closing(text: str, opening: int) -> int:
    """The index after the bracket that matches the one at `opening`, or -1."""
    depth = 0
    for bracket in _BRACKET.finditer(text, opening):
        depth += 1 if bracket[0] in "([{" else -1
        if not depth:
            return bracket.end()
    return -1


class Source:
    def __init__(self, name: str, data: bytes) -> None:
        self.name = name
        text = re.sub(f"^{_MARK}", " " * len(_MARK), data.decode(ENCODING))
        self.text = re.sub("\r(?!\n)", "\n", text)
        self._starts = [0, *(found.end() for found in re.finditer("\n", self.text))]
        joined = _NOT_CODE.sub(_blank, self.text)
        self.directives = [found.span(1) for found in _DIRECTIVE.finditer(joined)]
        # What is left without comments, the insides of strings, and the preprocessor's lines.
        self.code = _DIRECTIVE.sub(_blank, joined)

    def line(self, offset: int) -> int:
        return bisect_right(self._starts, offset)

    def start(self, line: int) -> int:
        return self._starts[min(line, len(self._starts)) - 1]

    def margin(self, offset: int) -> int:
        """How far the line of `offset` is indented."""
        before = self.text[self.start(self.line(offset)) : offset].expandtabs(4)
        return len(before) - len(before.lstrip(" "))

    def directive_on(self, line: int) -> tuple[int, int] | None:
        """Where the preprocessor's directive is that takes up that line."""
        after = bisect_right(self.directives, line, key=lambda span: self.line(span[0]))
        if after and self.line(self.directives[after - 1][1]) >= line:
            return self.directives[after - 1]
        return None

    def next_token(self, offset: int) -> int:
        blanks = _BLANKS.match(self.code, offset)
        assert blanks
        return blanks.end()

    def past_arguments(self, offset: int) -> int:
        """The end of a macro's use, given the end of its name."""
        following = self.next_token(offset)
        return closing(self.code, following) if self.code.startswith("(", following) else offset

    def past_semicolon(self, offset: int) -> int:
        following = self.next_token(offset)
        return following + 1 if self.code.startswith(";", following) else offset

    def report(self, offset: int, headline: str) -> str:
        number = self.line(offset)
        start = self.start(number)
        line = Line(self.name, number, readable(self.text[start:].partition("\n")[0]))
        return Span("", len(readable(self.text[start:offset])), line).report(readable(headline))

    def error(self, offset: int, cause: str) -> TranslationError:
        return TranslationError(self.report(offset, f"error: {cause}"))


def _blank(found: re.Match[str]) -> str:
    return ('"' if found[0][0] in "\"'" else " ") * len(found[0])
