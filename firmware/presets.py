"""What every machine's parameters have in common: a name, and a rule for each field."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, NamedTuple

import numpy as np

from waferlab.firmware.errors import InputError


class Rule(NamedTuple):
    """What a field of a preset must be."""

    type: type
    text: str
    holds: Callable[[Any], bool]


def span(lowest: int, highest: int) -> Rule:
    return Rule(int, f"{lowest} to {highest}", lambda value: lowest <= value <= highest)


def one_of(*values: int) -> Rule:
    text = f"{', '.join(map(str, values[:-1]))} or {values[-1]}"
    return Rule(int, text, lambda value: value in values)


def power_of_two(lowest: int, highest: int) -> Rule:
    text = f"a power of two from {lowest} to {highest}"
    return Rule(int, text, lambda value: lowest <= value <= highest and not value & value - 1)


FLAG = Rule(bool, "true or false", lambda _: True)
NAME = Rule(str, "printable text", lambda name: name.isprintable() and bool(name))


@dataclass(frozen=True, kw_only=True)
class Preset:
    """One kind of tile. Each machine has a subclass, whose `rules` check its fields."""

    rules: ClassVar[Mapping[str, Rule]] = {"name": NAME}

    name: str

    def __post_init__(self) -> None:
        for name, rule in self.rules.items():
            value = _plain(getattr(self, name))
            object.__setattr__(self, name, value)
            is_exact = rule.type is bool or _is_whole(value)
            if not (isinstance(value, rule.type) and is_exact and rule.holds(value)):
                shown = list(value) if isinstance(value, tuple) else value
                kind = "a whole number, " if rule.type is int and type(value) is not int else ""
                raise InputError(f"{name} must be {kind}{rule.text}, not {shown!r}")


def _plain(value: Any) -> Any:
    """Lists as tuples and numpy's scalars as Python's, so that an Arch can be hashed and saved."""
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value))
    if isinstance(value, bool | np.bool_):
        return bool(value)
    return int(value) if isinstance(value, Integral) else value


def _is_whole(value: Any) -> bool:
    """Whether what should be numbers are integers. Python takes True for one, but we do not."""
    numbers = value if isinstance(value, tuple) else [value]
    return isinstance(value, str) or all(type(number) is int for number in numbers)
