"""Reads the values of `cslc`'s flags, as click's callbacks."""

import math
import re
from pathlib import Path

import click

from waferlab.firmware.csl import folder

Number = int | float
Pair = tuple[int, int]


def _number(text: str) -> Number | None:
    for read in (int, lambda text: int(text, 0), float):
        try:
            number: Number = read(text)
        except ValueError:
            continue
        return number if isinstance(number, int) or math.isfinite(number) else None
    return None


def mappings(
    _context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]
) -> dict[str, Number]:
    found: dict[str, Number] = {}
    for item in _items(texts):
        name, colon, text = (each.strip() for each in item.partition(":"))
        if not (colon and name.isidentifier()):
            raise click.BadParameter(f"write each as NAME:VALUE, not {item!r}")
        if (value := _number(text)) is None:
            raise click.BadParameter(f"{name} must be a number, not {text!r}")
        if parameter.name == "colors" and not (isinstance(value, int) and value >= 0):
            raise click.BadParameter(f"{name} must be a color's number, not {text}")
        if found.setdefault(name, value) != value:
            raise click.BadParameter(f"{name} is given as both {found[name]} and {value}")
    return found


def pair(_context: click.Context, parameter: click.Parameter, text: str | None) -> Pair | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"\s*(\d{1,9})\s*,\s*(\d{1,9})\s*", text)):
        raise click.BadParameter(f"write it as {parameter.metavar}, not {text!r}")
    return int(match[1]), int(match[2])


def output(_context: click.Context, _parameter: click.Parameter, text: str) -> Path:
    # Scripts also write -o=out, which click takes for a name that starts with the sign.
    if not (name := text.removeprefix("=")):
        raise click.BadParameter("it needs the name of a folder")
    folder.check_writable(Path(name))
    return Path(name)


def half(_context: click.Context, _parameter: click.Parameter, name: str) -> bool:
    if name == "cb16":
        raise click.BadParameter("cb16 is not supported, since its bias was never published")
    return name == "bf16"


def sections(
    _context: click.Context, _parameter: click.Parameter, texts: tuple[str, ...]
) -> dict[str, int]:
    found: dict[str, int] = {}
    for item in _items(texts):
        name, _, text = (each.strip() for each in item.rpartition(":"))
        if not (name and isinstance(address := _number(text), int) and address >= 0):
            raise click.BadParameter(f"write each as SECTION:ADDRESS, not {item!r}")
        if found.setdefault(name, address) != address:
            raise click.BadParameter(f"{name} is given as both {found[name]} and {address}")
    if len(set(found.values())) < len(found):
        raise click.BadParameter("two sections cannot start at one address")
    return found


def _items(texts: tuple[str, ...]) -> list[str]:
    return [item for item in ",".join(texts).split(",") if item.strip()]
