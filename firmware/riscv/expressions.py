"""Expressions, with GNU's precedence and its 64-bit arithmetic."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from waferlab.firmware.errors import InputError
from waferlab.firmware.riscv.lexer import CHARACTER, SYMBOL, unescape
from waferlab.firmware.riscv.sections import Position
from waferlab.firmware.riscv.spans import AssemblyError, Span

MAX_NESTING = 50
_ALL_ONES = (1 << 64) - 1

Value = int | Position


class NotYetKnown(Exception):
    """A value depends on a later definition, or on where the sections will lie."""


@dataclass(frozen=True)
class Function:
    """What `%name(...)` computes, from keyword `fields` or, if there are none, one argument.

    It may raise InputError.
    """

    compute: Callable[..., int]
    fields: tuple[str, ...] = ()


class Scope(Protocol):
    """What the names in an expression mean."""

    def reference(self, name: Span) -> Callable[[], Value]: ...

    def function(self, name: Span) -> Function: ...


@dataclass(slots=True)
class _Operation:
    compute: Callable[..., Value]
    arity: int
    span: Span

    def apply(self, arguments: list[Value]) -> Value:
        if not all(isinstance(argument, int) for argument in arguments):
            return self._apply_to_positions(*arguments)
        try:
            result = self.compute(*arguments)
        except AssemblyError:
            raise
        except InputError as error:
            raise self.span.error(str(error)) from None
        return signed(result, 64) if isinstance(result, int) else result

    def _apply_to_positions(self, *arguments: Value) -> Value:
        match self.compute, *arguments:
            case operator.add, Position() as at, int(by):
                return Position(at.fragment, at.offset + by)
            case operator.add, int(by), Position() as at:
                return Position(at.fragment, at.offset + by)
            case operator.sub, Position() as at, int(by):
                return Position(at.fragment, at.offset - by)
            case operator.sub, Position() as a, Position() as b if a.fragment is b.fragment:
                return a.offset - b.offset
        raise NotYetKnown


@dataclass(slots=True)
class Expression:
    """Steps in postfix order, so that a long sum needs no recursion."""

    steps: list[int | _Operation]
    span: Span

    def evaluate(self) -> Value:
        stack: list[Value] = []
        for step in self.steps:
            if isinstance(step, int):
                stack.append(step)
            else:
                first = len(stack) - step.arity
                stack[first:] = [step.apply(stack[first:])]
        return stack[0]

    def known(self) -> int | None:
        """The value, if it is a number already."""
        try:
            value = self.evaluate()
        except NotYetKnown:
            return None
        return value if isinstance(value, int) else None

    def value(self) -> int:
        """The value, which must be a number by now. Once the sections are placed, all are."""
        value = self.known()
        if value is None:
            raise self.span.error(
                f"{self.span.quoted} must be a constant at this point: "
                "define its symbols earlier, and use no address"
            )
        return value

    def within(self, low: int, high: int, what: str) -> int:
        value = self.value()
        if not low <= value <= high:
            raise self.span.error(f"{what} must be {low} to {high}, not {value}")
        return value


def signed(value: int, bits: int) -> int:
    """The low bits of a value, in two's complement."""
    sign = 1 << bits - 1
    return (value + sign) % (2 * sign) - sign


def _divide(a: int, b: int) -> int:
    if b == 0:
        raise InputError("division by zero")
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _shift_count(count: int) -> int:
    if not 0 <= count < 64:
        raise InputError(f"a shift must be by 0 to 63, not {count}")
    return count


_UNARY: dict[str, Callable[[int], int]] = {
    "-": operator.neg,
    "+": operator.pos,
    "~": operator.invert,
    "!": lambda a: int(not a),
}
# From the loosest to the tightest. A true comparison is -1.
_LEVELS: list[dict[str, Callable[[int, int], int]]] = [
    {"||": lambda a, b: int(bool(a or b))},
    {"&&": lambda a, b: int(bool(a and b))},
    {
        "==": lambda a, b: -(a == b),
        "!=": lambda a, b: -(a != b),
        "<>": lambda a, b: -(a != b),
        "<": lambda a, b: -(a < b),
        "<=": lambda a, b: -(a <= b),
        ">": lambda a, b: -(a > b),
        ">=": lambda a, b: -(a >= b),
    },
    {"+": operator.add, "-": operator.sub},
    {"|": operator.or_, "&": operator.and_, "^": operator.xor, "!": lambda a, b: a | ~b},
    {
        "*": operator.mul,
        "/": _divide,
        "%": lambda a, b: a - b * _divide(a, b),
        "<<": lambda a, b: a << _shift_count(b),
        ">>": lambda a, b: (a & _ALL_ONES) >> _shift_count(b),
    },
]
_BINARY = {
    sign: (level, compute)
    for level, operators in enumerate(_LEVELS)
    for sign, compute in operators.items()
}
_TOKEN = re.compile(rf"{SYMBOL}|[0-9][\w.]*|{CHARACTER}|<<|>>|[<>=!]=|<>|&&|\|\||\S")
_REFERENCE = re.compile(rf"{SYMBOL}|[0-9]+[bf]")
_SMALL_DECIMAL = re.compile(r"-?[1-9][0-9]{0,17}|0")
_INTEGER = re.compile(r"0[xX]([0-9A-Fa-f]+)|0[bB]([01]+)|(0[0-7]*)|([1-9][0-9]*)")


def parse(span: Span, scope: Scope) -> Expression:
    if _SMALL_DECIMAL.fullmatch(span.text):
        return Expression([int(span.text)], span)
    return _Parser(span, scope).whole()


def _integer(token: Span) -> int:
    match = _INTEGER.fullmatch(token.text)
    if not match or not match.lastindex:
        why = ": a leading 0 means octal" if token.text.isdigit() else ""
        raise token.error(f"{token.quoted} is not an integer{why}")
    digits, base = match[match.lastindex].lstrip("0") or "0", (16, 2, 8, 10)[match.lastindex - 1]
    if len(digits) > 64 or (value := int(digits, base)) > _ALL_ONES:
        raise token.error("this number does not fit in 64 bits")
    return signed(value, 64)


class _Parser:
    def __init__(self, span: Span, scope: Scope) -> None:
        self._span, self._scope = span, scope
        self._tokens = (
            Span(match[0], span.column + match.start(), span.line)
            for match in _TOKEN.finditer(span.text)
        )
        self._end = span.part(len(span.text))
        self._next = next(self._tokens, self._end)
        self._steps: list[int | _Operation] = []

    def whole(self) -> Expression:
        self._binary(0, depth=0)
        if self._next.text:
            raise self._next.error(f"expected an operator or a comma, not {self._next.quoted}")
        return Expression(self._steps, self._span)

    def _take(self) -> Span:
        token, self._next = self._next, next(self._tokens, self._end)
        return token

    def _expect(self, text: str) -> None:
        if (token := self._take()).text != text:
            raise token.error(f"expected '{text}', not {token.quoted}")

    def _binary(self, loosest: int, depth: int) -> None:
        self._operand(depth)
        while (entry := _BINARY.get(self._next.text)) and entry[0] >= loosest:
            sign = self._take()
            self._binary(entry[0] + 1, depth)
            self._steps.append(_Operation(entry[1], 2, sign))

    def _operand(self, depth: int) -> None:
        token = self._take()
        if depth > MAX_NESTING:
            raise token.error(f"this expression is nested more than {MAX_NESTING} deep")
        if _REFERENCE.fullmatch(token.text):
            self._steps.append(_Operation(self._scope.reference(token), 0, token))
        elif token.text[:1].isdigit():
            self._steps.append(_integer(token))
        elif token.text in _UNARY:
            self._operand(depth + 1)
            self._steps.append(_Operation(_UNARY[token.text], 1, token))
        elif token.text == "(":
            self._binary(0, depth + 1)
            self._expect(")")
        elif token.text == "%":
            self._call(self._take(), depth + 1)
        elif re.fullmatch(CHARACTER, token.text):
            encoded = unescape(token.text[1:], token)
            if len(encoded.removesuffix(b"'")) > 1:
                raise token.error(f"{token.text} is more than one byte")
            self._steps.append(encoded[0])
        else:
            raise token.error(f"expected a number or a symbol, not {token.quoted}")

    def _call(self, name: Span, depth: int) -> None:
        function = self._scope.function(name)
        self._expect("(")
        if function.fields:
            given = self._fields(function, depth)
            operation = _Operation(
                lambda *values: function.compute(**dict(zip(given, values, strict=True))),
                len(given),
                name,
            )
        else:
            self._binary(0, depth)
            operation = _Operation(function.compute, 1, name)
        self._expect(")")
        self._steps.append(operation)

    def _fields(self, function: Function, depth: int) -> list[str]:
        given: list[str] = []
        while self._next.text not in (")", ""):
            if given:
                self._expect(",")
            token = self._take()
            field = token.text.lower()
            if field not in function.fields:
                choices = " or ".join(f"{each}=" for each in function.fields)
                raise token.error(f"expected {choices}, not {token.quoted}")
            if field in given:
                raise token.error(f"{field} is given twice")
            given.append(field)
            self._expect("=")
            self._binary(0, depth)
        return given
