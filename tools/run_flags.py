"""A run's options as flags of a command."""

from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

import click

from waferlab.cosim.run.options import TYPED, Option
from waferlab.cosim.run.ranges import parse_pes
from waferlab.cosim.run.values import Count, OneOf, Pes, Switch

Command = Callable[..., Any]


def run_flags(*names: str) -> Callable[[Command], Command]:
    """Add the flags of those options, or of all. The command gets a dict of them as `given`."""
    options = [TYPED[name] for name in names or TYPED]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def gathered(*arguments: Any, **values: Any) -> Any:
            given = {option.name: _value(option, values) for option in options}
            return command(*arguments, given=given, **values)

        decorated: Command = gathered
        for flag in reversed([each for option in options for each in _flags(option)]):
            decorated = flag(decorated)
        return decorated

    return decorate


def flag(name: str, summary: str | None = None) -> Callable[[Command], Command]:
    """One option's flag, which gives the command an argument of the option's name."""
    option = TYPED[name]
    kind, spelled = option.kind, option.flag
    assert kind
    settings: dict[str, Any] = {"help": summary or option.summary}
    match kind:
        case Switch() if option.default is None:
            spelled, settings["default"] = f"{spelled}/--no-{spelled[2:]}", None
        case Switch():
            settings["is_flag"] = True
        case OneOf():
            settings["type"] = click.Choice(kind.choices, case_sensitive=False)
        case Count():
            settings |= {"type": click.IntRange(kind.lowest, kind.highest), "metavar": kind.metavar}
            if option.default is not None and option.default >= kind.lowest:
                settings |= {"default": option.default, "show_default": True}
        case Pes():
            settings |= {"metavar": kind.metavar, "multiple": True}
            settings["callback"] = lambda _context, _flag, texts: parse_pes(texts) or None
            settings["help"] += " The flag may be repeated."
        case _:
            settings["metavar"] = kind.metavar
            settings["callback"] = lambda _context, _flag, text: (
                None if text is None else kind.parse(spelled, text)
            )
    return click.option(spelled, name, **settings)


def _flags(option: Option) -> Iterator[Callable[[Command], Command]]:
    if isinstance(option.kind, OneOf) and option.kind.flags:
        for choice, (spelled, summary) in option.kind.flags.items():
            yield click.option(spelled, f"{option.name}_{choice}", is_flag=True, help=summary)
    else:
        yield flag(option.name)


def _value(option: Option, values: dict[str, Any]) -> Any:
    """Take an option out of what click passes."""
    if isinstance(option.kind, OneOf) and option.kind.flags:
        chosen = [each for each in option.kind.flags if values.pop(f"{option.name}_{each}")]
        return chosen[-1] if chosen else None
    return values.pop(option.name)
