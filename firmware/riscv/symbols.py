"""Labels, assigned symbols and %functions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass

from waferlab.firmware.diagnostics import suggestion
from waferlab.firmware.errors import InputError
from waferlab.firmware.riscv.expressions import (
    Expression,
    Function,
    NotYetKnown,
    Value,
    parse,
    signed,
)
from waferlab.firmware.riscv.lexer import symbol_name
from waferlab.firmware.riscv.sections import Position
from waferlab.firmware.riscv.spans import Span

MAX_CHAIN = 100  # symbols, each defined by the next


class Shadowed(Exception):
    """The source defines a name after using it in its predefined sense, so it must be reread."""

    def __init__(self, name: str) -> None:
        self.name = name


@dataclass(slots=True, eq=False)
class _Binding:
    """One meaning of a name. `.set` makes a new one, so that earlier uses keep theirs."""

    definition: Value | Expression | None = None
    span: Span | None = None
    is_label: bool = False


def high_part(value: int) -> int:
    return value + 0x800 >> 12 & 0xF_FFFF


def low_part(value: int) -> int:
    return signed(value, 12)


class SymbolTable:
    """The scope of every expression. Until `place` is called, a label is not a number."""

    def __init__(
        self,
        *,
        here: Callable[[], Position],
        predefined: Mapping[str, int],
        refused: Mapping[str, str],
        defines: Mapping[str, int],
        functions: Mapping[str, Function],
        registers: Collection[str],
    ) -> None:
        self.labels: dict[str, Position] = {}  # in source order, without the local ones
        self.sizes: dict[str, Expression] = {}
        self._here = here
        self._predefined, self._refused = predefined, refused
        self._predefined_used: set[str] = set()
        self._registers = registers
        self._bindings = {name: _Binding(int(value)) for name, value in defines.items()}
        self._numeric_labels: Counter[str] = Counter()
        self._functions = {
            "hi": Function(high_part),
            "lo": Function(low_part),
            "pcrel_lo": Function(self._pcrel_lo),
            **functions,
        }
        self._pcrel_highs: list[Expression] = []
        self._pcrel_distances: dict[int, int] = {}
        self._placed = False
        self._evaluating: list[_Binding] = []
        self._values: dict[_Binding, Value] = {}

    def parse(self, span: Span) -> Expression:
        expression = parse(span, self)
        if "pcrel_hi" in span.text.lower():
            self._pcrel_highs.append(expression)
        return expression

    def is_defined(self, span: Span) -> bool:
        name = symbol_name(span)
        binding = self._bindings.get(name)
        return name in self._predefined if binding is None else binding.definition is not None

    def define_label(self, span: Span, position: Position) -> None:
        if span.text.isdigit():
            number = span.text.lstrip("0")
            self._numeric_labels[number] += 1
            self._numeric(number, ahead=0).definition = position
            return
        name = symbol_name(span)
        self._define(name, _Binding(position, span, is_label=True), once=True)
        if not name.startswith(".L"):
            self.labels[name] = position

    def assign(self, span: Span, expression: Expression, *, once: bool = False) -> None:
        binding = _Binding(expression, span)
        with suppress(NotYetKnown):
            binding.definition = expression.evaluate()
        self._define(symbol_name(span), binding, once=once)

    def _define(self, name: str, new: _Binding, *, once: bool) -> None:
        assert new.span
        if name == ".":
            raise new.span.error("'.' cannot be defined; .org moves it")
        if name in self._predefined_used:
            raise Shadowed(name)
        old = self._bindings.setdefault(name, _Binding())
        if old.definition is None:
            old.definition, old.span, old.is_label = new.definition, new.span, new.is_label
        elif once or old.is_label:
            where = f"at {old.span.line}" if old.span else "outside the source"
            raise new.span.error(f"{name} is already defined {where}")
        else:
            self._bindings[name] = new

    def _numeric(self, number: str, ahead: int) -> _Binding:
        key = f"{number}\n{self._numeric_labels[number] + ahead}"  # no symbol spans two lines
        return self._bindings.setdefault(key, _Binding())

    def reference(self, name: Span) -> Callable[[], Value]:
        if name.text == ".":
            binding = _Binding(self._here())
        elif name.text[0].isdigit():
            binding = self._numeric(name.text[:-1].lstrip("0"), ahead=name.text[-1] == "f")
        elif (key := symbol_name(name)) in self._predefined and key not in self._bindings:
            self._predefined_used.add(key)
            binding = _Binding(self._predefined[key])
        else:
            binding = self._bindings.setdefault(key, _Binding())
        return lambda: self._look_up(binding, name)

    def function(self, name: Span) -> Function:
        if name.text.lower() == "pcrel_hi":
            here = self._here()
            return Function(lambda target: self._pcrel_hi(target, here))
        if function := self._functions.get(name.text.lower()):
            return function
        choices = ", ".join(f"%{each}" for each in sorted([*self._functions, "pcrel_hi"]))
        raise name.error(f"no function is named {name.quoted}; choose from {choices}")

    def place(self) -> None:
        """Note that the labels have addresses, or new ones."""
        self._placed = True
        self._values.clear()

    def settle(self) -> None:
        """Note that the addresses are final."""
        self.place()
        for expression in self._pcrel_highs:  # a %pcrel_lo may come before its %pcrel_hi
            expression.evaluate()

    def _pcrel_hi(self, target: int, here: Position) -> int:
        if not self._placed:
            raise NotYetKnown
        self._pcrel_distances[here.address] = target - here.address
        return high_part(target - here.address)

    def _pcrel_lo(self, address: int) -> int:
        if address not in self._pcrel_distances:
            raise InputError("%pcrel_lo takes the label of an instruction that uses %pcrel_hi")
        return low_part(self._pcrel_distances[address])

    def _look_up(self, binding: _Binding, name: Span) -> Value:
        value = binding.definition
        if isinstance(value, Expression):
            if binding not in self._values:
                self._values[binding] = self._evaluate(binding, value, name)
            value = self._values[binding]
        if value is None:
            raise name.error(self._why_undefined(name.text)) if self._placed else NotYetKnown
        return value.address if self._placed and isinstance(value, Position) else value

    def _evaluate(self, binding: _Binding, expression: Expression, name: Span) -> Value:
        if binding in self._evaluating:
            raise name.error(f"{name.text} is defined in terms of itself")
        if len(self._evaluating) >= MAX_CHAIN:
            cause = f"{name.text} ends a chain of more than {MAX_CHAIN} definitions"
            raise name.error(cause) if self._placed else NotYetKnown
        self._evaluating.append(binding)
        try:
            return expression.evaluate()
        finally:
            self._evaluating.pop()

    def _why_undefined(self, name: str) -> str:
        if name[0].isdigit():
            return f"there is no label {name[:-1]} {'after' if name[-1] == 'f' else 'before'} this"
        if name in self._refused:
            return self._refused[name]
        if name.lower() in self._registers:
            return f"expected a number or an address, not the register {name}"
        defined = (key for key, each in self._bindings.items() if each.span)
        return f"{name} is not defined{suggestion(name, [*defined, *self._predefined])}"
