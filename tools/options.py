"""Options that several commands share."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import click

from waferlab.cosim.run.values import mesh_size
from waferlab.firmware.errors import InputError
from waferlab.firmware.preset_file import load_preset
from waferlab.firmware.presets import Preset

Command = TypeVar("Command", bound=Callable[..., Any])


def _mesh(
    _context: click.Context, _parameter: click.Parameter, text: str | None
) -> tuple[int, int] | None:
    return None if text is None else parse_mesh(text)


def parse_mesh(text: str) -> tuple[int, int]:
    try:
        return mesh_size(text)
    except InputError as error:
        raise click.BadParameter(str(error)) from None


def arch_option(presets: Mapping[str, Preset]) -> Callable[[Command], Command]:
    """Add `--arch`, which gives the command one of `presets` or a tile derived from one."""
    return click.option(
        "--arch",
        metavar="NAME|FILE",
        default=next(iter(presets)),
        show_default=True,
        callback=lambda _context, _parameter, name: load_preset(name, presets),
        help=f"The kind of tile: {', '.join(presets)}, or a TOML file that derives one.",
    )


def mesh_option(
    default: str | None, flag: str = "--mesh", summary: str = "The mesh's width and height, in PEs."
) -> Callable[[Command], Command]:
    """Add an option that gives the command a (width, height). `default` is written like 4x4."""
    return click.option(
        flag, metavar="WxH", default=default, show_default=True, callback=_mesh, help=summary
    )


def system_option(
    systems: Iterable[str], default: str | None, summary: str
) -> Callable[[Command], Command]:
    choices = click.Choice(tuple(systems), case_sensitive=False)
    return click.option("--system", type=choices, default=default, show_default=True, help=summary)


def seed_option(summary: str) -> Callable[[Command], Command]:
    return click.option(
        "--seed",
        type=click.IntRange(min=0),
        metavar="N",
        default=0,
        show_default=True,
        help=summary,
    )


def json_option(command: Command) -> Command:
    summary = "Print one JSON object, not a table."
    return click.option("--json", "as_json", is_flag=True, help=summary)(command)


def _pairs(
    _context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]
) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts:
        name, _, value = text.partition("=")
        if not name or not value:
            raise click.BadParameter(f"write it as {parameter.metavar}, not {text!r}")
        if name in pairs:
            raise click.BadParameter(f"{name} is given twice")
        pairs[name] = value
    return pairs


def pairs_option(flag: str, name: str, metavar: str, summary: str) -> Callable[[Command], Command]:
    """Add a repeatable NAME=VALUE option, which gives the command a dict."""
    return click.option(flag, name, metavar=metavar, multiple=True, callback=_pairs, help=summary)
