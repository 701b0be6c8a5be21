"""Macro definitions: their parameters, the arguments of a call, and substitution."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from waferlab.firmware.riscv.lexer import (
    CHARACTER,
    NAME,
    STRING,
    Statement,
    split_keyword,
    split_operands,
    split_statements,
)
from waferlab.firmware.riscv.spans import Line, Span

MAX_EXPANDED_LINE = 1 << 16

# Blanks part arguments as commas do, unless an operator stands beside them.
_GAP = re.compile(rf"{STRING}|{CHARACTER}|\".*|[()]|(?<=[\w)\"'])(\s+)(?=[\w\"'.$]|%[a-z_]+\()")
_PARAMETER = re.compile(r"([A-Za-z_]\w*)(?:\s*:\s*(req|vararg))?(?:\s*=\s*(.*))?")
# `\()` ends a name. It goes with that name, so that an inner macro's are left for it.
_USE = re.compile(r"\\(@|\w+|\(\))(?:\\\(\))?")


@dataclass(frozen=True)
class Macro:
    name: str
    defaults: Mapping[str, str]  # every parameter, in order
    required: frozenset[str]
    variadic: str | None
    body: list[Span]
    defined_at: Line

    def bind(self, call: Statement) -> dict[str, str]:
        """The text of each parameter in one call."""
        given: dict[str, str] = {}
        positional = iter(self.defaults)
        for argument in split_arguments(call.rest):
            keyword, value = split_keyword(argument)
            if keyword and keyword.text in self.defaults:
                name: str | None = keyword.text
            else:
                name = next(positional, None)
                if name and name == self.variadic:
                    given[name] = call.rest.text[argument.column - call.rest.column :]
                    break
                if keyword:
                    raise keyword.error(f"{self.name} has no parameter named {keyword.text}")
            if name is None:
                names = ", ".join(self.defaults) or "none"
                raise argument.error(f"too many arguments: {self.name} takes {names}")
            if name in given:
                raise argument.error(f"{name} is given twice")
            given[name] = unquoted(value.text)
        for name in self.defaults:
            if name in self.required and not given.get(name):
                raise call.head.error(f"{self.name} needs a value for {name}")
        return {name: given.get(name) or default for name, default in self.defaults.items()}


def define_macro(statement: Statement, body: list[Span]) -> Macro:
    named = re.match(rf"({NAME})\s*,?", statement.rest.text)
    if not named:
        raise statement.rest.error(f"expected the macro's name, not {statement.rest.quoted}")
    defaults: dict[str, str] = {}
    required, variadic = set(), None
    for parameter in split_arguments(statement.rest.part(named.end())):
        match = _PARAMETER.fullmatch(parameter.text)
        if not match:
            raise parameter.error(
                f"expected name, name=default, name:req or name:vararg, not {parameter.quoted}"
            )
        name, qualifier, default = match.groups()
        if name in defaults:
            raise parameter.error(f"two parameters are named {name}")
        if variadic:
            raise parameter.error(f"no parameter may follow {variadic}:vararg")
        defaults[name] = unquoted(default or "")
        if qualifier == "req":
            required.add(name)
        elif qualifier == "vararg":
            variadic = name
    return Macro(named[1], defaults, frozenset(required), variadic, body, statement.head.line)


def split_arguments(span: Span) -> Iterator[Span]:
    for operand in split_operands(span):
        start = depth = 0
        for match in _GAP.finditer(operand.text):
            depth += (match[0] == "(") - (match[0] == ")")
            if match[1] and depth <= 0:
                yield operand.part(start, match.start())
                start = match.end()
        yield operand.part(start)


def unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(STRING, text) else text


def substitute(
    body: list[Span], values: Mapping[str, str], caller: Line | None = None, relation: str = ""
) -> Iterator[Span]:
    r"""The body with each `\name` replaced. Other backslashes stay, for strings or inner macros."""
    values = {**values, "()": ""}
    for span in body:
        growth = sum(len(values.get(name, "")) for name in _USE.findall(span.text))
        if growth > MAX_EXPANDED_LINE:
            raise span.error(f"this expands to more than {MAX_EXPANDED_LINE:,} characters")
        text, old = _USE.sub(lambda use: values.get(use[1], use[0]), span.text), span.line
        whole = old.text[: span.column] + text + old.text[span.column + len(span.text) :]
        line = Line(old.file, old.number, whole, caller or old.caller, relation or old.relation)
        yield from split_statements(Span(text, span.column, line))
