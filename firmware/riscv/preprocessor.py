"""Decides which statements are assembled: macros, repeats, conditionals and includes."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, repeat

from waferlab.firmware.files import MAX_SOURCE_BYTES, read_source
from waferlab.firmware.riscv.lexer import (
    NAME,
    Statement,
    parse_statement,
    split_labels,
    split_source,
    string_bytes,
    string_text,
    symbol_name,
)
from waferlab.firmware.riscv.macros import (
    Macro,
    define_macro,
    split_arguments,
    substitute,
    unquoted,
)
from waferlab.firmware.riscv.spans import PRELUDE, Span
from waferlab.firmware.riscv.unit import Unit

MAX_DEPTH = 100
MAX_STATEMENTS = 100_000

_AGAINST_ZERO = {
    ".if": operator.ne,
    ".ifne": operator.ne,
    ".ifeq": operator.eq,
    ".iflt": operator.lt,
    ".ifle": operator.le,
    ".ifgt": operator.gt,
    ".ifge": operator.ge,
}
_OPPOSITES = {
    ".ifndef": ".ifdef",
    ".ifnotdef": ".ifdef",
    ".ifnb": ".ifb",
    ".ifnc": ".ifc",
    ".ifnes": ".ifeqs",
}
_CONDITIONS = {*_AGAINST_ZERO, *_OPPOSITES, *_OPPOSITES.values()}
_REPEATS = (".rept", ".irp", ".irpc")
# In a body that is not being assembled, labels may still hold `\name`.
_DIRECTIVE = re.compile(r"(?:[\w.$\\@()]+\s*:\s*)*+(\.\w+)(?![\w.$\\]|\s*[:=])")


@dataclass
class _Conditional:
    opened_by: Span
    taken: bool
    seen_else: bool = False


@dataclass
class _Frame:
    """A file, macro call or repeat that is being read."""

    spans: Iterator[Span]
    is_macro: bool = False
    conditionals: list[_Conditional] = field(default_factory=list)


class Preprocessor:
    """Reads lazily, since a condition may test what the statement before it defined."""

    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._frames: list[_Frame] = []
        self._macros: dict[str, Macro] = {}
        self._calls = self._statements = self._characters = 0
        self._handlers: dict[str, Callable[[Statement], None]] = {
            **dict.fromkeys(_CONDITIONS, self._if),
            **dict.fromkeys((".elseif", ".else", ".endif"), self._end_branch),
            ".macro": self._macro,
            ".purgem": self._purge,
            ".exitm": self._exit_macro,
            ".endm": partial(self._stray_end, opener=".macro"),
            ".endr": partial(self._stray_end, opener=".rept or .irp"),
            ".rept": self._rept,
            ".irp": self._irp,
            ".irpc": self._irp,
            ".include": self._include,
            ".error": self._error,
            ".err": self._error,
            ".end": lambda _: self._frames.clear(),
        }

    @property
    def names(self) -> list[str]:
        return [*self._handlers, *self._macros]

    def statements(self, source: str, file: str) -> Iterator[Statement]:
        """Every instruction and plain directive. Labels are defined on the way."""
        self._frames = [_Frame(split_source(source, file))]
        while self._frames:
            span = self._next()
            if span is None:
                if conditionals := self._frames.pop().conditionals:
                    raise conditionals[-1].opened_by.error("this has no .endif")
                continue
            labels, span = split_labels(span)
            for label in labels:
                self._unit.symbols.define_label(label, self._unit.section.here())
            if not span.text:
                continue
            statement = parse_statement(span)
            if handler := self._handlers.get(statement.name):
                handler(statement)
            elif macro := self._macros.get(statement.name):
                self._call(macro, statement)
            else:
                yield statement

    def _next(self) -> Span | None:
        span = next(self._frames[-1].spans, None)
        if span:
            self._statements += 1
            self._characters += len(span.text)
            if self._statements > MAX_STATEMENTS or self._characters > MAX_SOURCE_BYTES:
                raise span.error(
                    f"the source expands to more than {MAX_STATEMENTS:,} statements "
                    f"or {MAX_SOURCE_BYTES >> 20} MiB"
                )
        return span

    def _push(self, at: Span, spans: Iterable[Span], *, is_macro: bool = False) -> None:
        if len(self._frames) > MAX_DEPTH:
            raise at.error(f"macros, repeats and includes are nested more than {MAX_DEPTH} deep")
        self._frames.append(_Frame(iter(spans), is_macro))

    def _read_until(
        self, opener: Span, openers: Iterable[str], closer: str, *others: str
    ) -> tuple[list[Span], Statement]:
        """The statements up to the matching `closer` or one of `others`, and that directive."""
        body, depth = [], 0
        while span := self._next():
            if match := _DIRECTIVE.match(span.text):
                name = match[1].lower()
                if depth == 0 and name in (closer, *others):
                    if match.start(1):
                        body.append(span.part(0, match.start(1)))
                    return body, parse_statement(span.part(match.start(1)))
                depth += (name in openers) - (name == closer)
            body.append(span)
        raise opener.error(f"this has no {closer}")

    def _stray_end(self, statement: Statement, opener: str) -> None:
        raise statement.head.error(f"{statement.name} has no {opener} before it")

    def _holds(self, name: str, statement: Statement) -> bool:
        if name in _OPPOSITES:
            return not self._holds(_OPPOSITES[name], statement)
        if name == ".ifb":
            return not statement.rest.text
        if name == ".ifdef":
            return self._unit.symbols.is_defined(statement.rest)
        if name in (".ifc", ".ifeqs"):
            a, b = statement.operands(2, 2)
            if name == ".ifc":
                return unquoted(a.text) == unquoted(b.text)
            return string_bytes(a) == string_bytes(b)
        return bool(_AGAINST_ZERO[name](self._unit.constant(statement.rest), 0))

    def _if(self, statement: Statement) -> None:
        taken = self._holds(statement.name, statement)
        self._frames[-1].conditionals.append(_Conditional(statement.head, taken))
        if not taken:
            self._end_branch(self._skip_branch())

    def _skip_branch(self) -> Statement:
        opener = self._frames[-1].conditionals[-1].opened_by
        return self._read_until(opener, _CONDITIONS, ".endif", ".elseif", ".else")[1]

    def _end_branch(self, statement: Statement) -> None:
        """Go on to the branch that is to be taken, or past `.endif`."""
        conditionals = self._frames[-1].conditionals
        if not conditionals:
            self._stray_end(statement, ".if")
        conditional = conditionals[-1]
        while statement.name != ".endif":
            if conditional.seen_else:
                raise statement.head.error(f"{statement.name} cannot follow .else")
            if statement.name == ".else":
                statement.operands(0, 0)
                conditional.seen_else = True
            if not conditional.taken and (conditional.seen_else or self._holds(".if", statement)):
                conditional.taken = True
                return
            statement = self._skip_branch()
        statement.operands(0, 0)
        conditionals.pop()

    def _macro(self, statement: Statement) -> None:
        macro = define_macro(statement, self._read_until(statement.head, [".macro"], ".endm")[0])
        old = self._macros.get(macro.name.lower())
        if old and old.defined_at.file != PRELUDE:
            raise statement.rest.error(f"{macro.name} is already defined at {old.defined_at}")
        self._macros[macro.name.lower()] = macro

    def _purge(self, statement: Statement) -> None:
        if not self._macros.pop(symbol_name(statement.rest).lower(), None):
            raise statement.rest.error(f"no macro is named {statement.rest.text}")

    def _call(self, macro: Macro, call: Statement) -> None:
        values = macro.bind(call) | {"@": str(self._calls)}
        self._calls += 1
        relation = f"in macro {macro.name}, called from"
        spans = substitute(macro.body, values, call.head.line, relation)
        self._push(call.head, spans, is_macro=True)

    def _exit_macro(self, statement: Statement) -> None:
        if not any(frame.is_macro for frame in self._frames):
            raise statement.head.error(".exitm is outside any macro")
        while not self._frames.pop().is_macro:
            pass

    def _rept(self, statement: Statement) -> None:
        body, _ = self._read_until(statement.head, _REPEATS, ".endr")
        most = MAX_STATEMENTS // max(1, len(body))
        count = self._unit.symbols.parse(statement.rest).within(0, most, "the count")
        self._push(statement.head, chain.from_iterable(repeat(body, count if body else 0)))

    def _irp(self, statement: Statement) -> None:
        body, _ = self._read_until(statement.head, _REPEATS, ".endr")
        named = re.match(rf"({NAME})\s*,?", statement.rest.text)
        if not named:
            raise statement.rest.error(f"expected a parameter's name, not {statement.rest.quoted}")
        listed = statement.rest.part(named.end())
        if statement.name == ".irp":
            values = [unquoted(argument.text) for argument in split_arguments(listed)]
        else:
            values = list(unquoted(listed.text))
        copies = (substitute(body, {named[1]: value}) for value in values or [""])
        self._push(statement.head, chain.from_iterable(copies))

    def _include(self, statement: Statement) -> None:
        path, source = self._unit.load(statement.rest, read_source)
        spans = split_source(source, str(path), statement.head.line, "included from")
        self._push(statement.head, spans)

    def _error(self, statement: Statement) -> None:
        cause = string_text(statement.rest) if statement.rest.text else f"{statement.name} reached"
        raise statement.head.error(cause)
