"""A launch's arguments, as the words that its PEs receive."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from waferlab.firmware.csl import numbers, types
from waferlab.firmware.csl.compiled import ExportedName
from waferlab.firmware.errors import InputError


def checked_arguments(export: ExportedName, values: Sequence[object]) -> list[int]:
    """A word for each argument, which must suit its parameter's type."""
    parameters = _parameters(export, values)
    words = [_word(value, type_) for value, (_, type_) in zip(values, parameters, strict=True)]
    for number, (word, (name, type_)) in enumerate(zip(words, parameters, strict=True)):
        if word is None:
            raise InputError(
                f"{export.name}'s {name or f'argument {number + 1}'} is of type {type_}, "
                f"so it cannot be {values[number]!r}"
            )
    return [word for word in words if word is not None]


def raw_arguments(export: ExportedName, values: Any) -> list[int]:
    """Arguments that are already words. Of a float, that is its bits."""
    _parameters(export, values := list(values))
    words = [
        _word(each, "f16" if type(each) is np.float16 else "f32")
        if isinstance(each, float | np.floating)
        else _word(each, "u32")
        for each in values
    ]
    if None in words:
        raise InputError(f"{values[words.index(None)]!r} does not fit a 32-bit word")
    return [word for word in words if word is not None]


def _parameters(export: ExportedName, values: Sequence[object]) -> tuple[tuple[str, str], ...]:
    parameters = export.parameters or ()
    if len(values) != len(parameters):
        raise InputError(
            f"{export.name} is exported as {export.type}, so the number of its arguments is "
            f"{len(parameters)}, not {len(values)}"
        )
    return parameters


def _word(value: object, type_: str) -> int | None:
    """None if the value does not fit. An integer may be given by its bits, whatever its sign."""
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    if not isinstance(value, int | float):
        return None
    if isinstance(format_ := types.NAMED.get(type_), types.Float):
        bits = numbers.to_bits(format_, value)
        overflows = (
            abs(value) != math.inf and bits & ~format_.format.sign == format_.format.infinity
        )
        return None if overflows else bits
    if type_ == "bool":
        return int(value) if value in (0, 1) else None
    width = int(match[1]) if (match := re.fullmatch(r"[iu](\d+)", type_)) else 32
    fits = isinstance(value, int) and -(1 << width - 1) <= value < 1 << width
    return int(value) % (1 << width) if fits else None
