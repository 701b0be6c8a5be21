"""The kinds of value that an option takes: how each is read from text, and what it may be."""

import os
import re
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

from waferlab.cosim.run.ranges import parse_cycles, parse_pes
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import MAX_MESH_SIDE

_TRUTHS = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(
    ("0", "false", "no", "off"), False
)


@dataclass(frozen=True)
class Text:
    """Any text. The other kinds narrow it. In both methods, `name` is what a message calls it."""

    metavar: str = "TEXT"

    def parse(self, name: str, text: str) -> Any:
        return text

    def checked(self, name: str, value: Any) -> Any:
        """The value in its usual form, or an InputError."""
        return value


class File(Text):
    def checked(self, name: str, value: str | os.PathLike[str]) -> Path:
        return Path(value).expanduser()


class Switch(Text):
    def parse(self, name: str, text: str) -> bool:
        if text.lower() not in _TRUTHS:
            raise InputError(f"{name} must be 1 or 0, not {text!r}")
        return _TRUTHS[text.lower()]


@dataclass(frozen=True, kw_only=True)
class Count(Text):
    metavar: str = "N"
    lowest: int = 0
    highest: int | None = None
    zero_is_off: bool = False

    def parse(self, name: str, text: str) -> int:
        digits = text.replace("_", "").replace(",", "")
        if not (digits.isdecimal() and len(digits) <= 20 and self._allows(int(digits))):
            raise self._refusal(name, text)
        return int(digits)

    def checked(self, name: str, value: Any) -> int:
        if not self._allows(value):
            raise self._refusal(name, value)
        return int(value)

    def _allows(self, value: Any) -> bool:
        is_whole = isinstance(value, Real) and value % 1 == 0
        return is_whole and (self._spans(value) or (self.zero_is_off and value == 0))

    def _spans(self, value: Any) -> bool:
        return bool(self.lowest <= value <= (self.highest or value))

    def _refusal(self, name: str, value: object) -> InputError:
        span = f"{self.lowest} to {self.highest}" if self.highest else f"at least {self.lowest}"
        return InputError(f"{name} must be {span}, as a whole number, not {value!r}")


@dataclass(frozen=True, kw_only=True)
class OneOf(Text):
    """Choices that have `flags`, with their help, are given by those. A later one outranks."""

    choices: tuple[str, ...]
    flags: dict[str, tuple[str, str]] = field(default_factory=dict)

    def parse(self, name: str, text: str) -> Any:
        return self.checked(name, text.lower())

    def checked(self, name: str, value: Any) -> Any:
        if value not in self.choices:
            raise InputError(f"{name} cannot be {value!r}: choose from {', '.join(self.choices)}")
        return value


@dataclass(frozen=True, kw_only=True)
class CountOf(Count):
    choices: tuple[int, ...]

    def _allows(self, value: Any) -> bool:
        return isinstance(value, Real) and value in self.choices

    def _refusal(self, name: str, value: Any) -> InputError:
        choices = ", ".join(map(str, self.choices))
        return InputError(f"{name} cannot be {value!r}: choose from {choices}")


@dataclass(frozen=True, kw_only=True)
class Amount(Text):
    """A number that need not be whole."""

    lowest: float
    highest: float

    def parse(self, name: str, text: str) -> float:
        try:
            return self.checked(name, float(text))
        except ValueError:
            raise self._refusal(name, text) from None

    def checked(self, name: str, value: Any) -> float:
        if not (isinstance(value, Real) and self.lowest <= float(value) <= self.highest):
            raise self._refusal(name, value)
        return float(value)

    def _refusal(self, name: str, value: object) -> InputError:
        span = f"{self.lowest:,.10g} to {self.highest:,.10g}"
        return InputError(f"{name} must be a number from {span}, not {value!r}")


class MeshSize(Text):
    def parse(self, name: str, text: str) -> tuple[int, int]:
        try:
            return mesh_size(text)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None

    def checked(self, name: str, value: Any) -> tuple[int, int]:
        if not (isinstance(value, tuple | list) and len(value) == 2):
            raise InputError(f"{name} must be a width and a height, not {value!r}")
        return self.parse(name, "{}x{}".format(*value))


def mesh_size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d{1,9})\s*[x\N{MULTIPLICATION SIGN}]\s*(\d{1,9})\s*", text.lower())
    if not match:
        raise InputError(f"write it as WIDTHxHEIGHT, such as 4x4, not {text!r}")
    width, height = map(int, match.groups())
    if not (1 <= width <= MAX_MESH_SIDE and 1 <= height <= MAX_MESH_SIDE):
        raise InputError(f"each side must be 1 to {MAX_MESH_SIDE}, not {text}")
    return width, height


class Pes(Text):
    def parse(self, name: str, text: str) -> Any:
        return parse_pes([text])


class Cycles(Text):
    def parse(self, name: str, text: str) -> range:
        return parse_cycles(text)

    def checked(self, name: str, value: Any) -> range:
        if not (isinstance(value, range) and value and value.start >= 0 < value.step == 1):
            raise InputError(f"{name} must be a range of cycles, not {value!r}")
        return value
