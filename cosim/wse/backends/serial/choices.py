"""What the logic analyser is to record, as a user writes it. See docs/how-to/analyser.md."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from waferlab.cosim.run.ranges import parse_pes
from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import Mask, select
from waferlab.firmware.wse.analyser import (
    FAULT,
    LAUNCH_BITS,
    LINKS,
    MOST_ROWS,
    RETIRE,
    TASK,
    Plan,
    Source,
)
from waferlab.firmware.wse.trace import PENDING_CONTROL_TASK

_CHOICE = re.compile(r"\s*(\w+)\s*(?:=\s*(\d{1,9})\s*)?(?:@(.*))?")
_ON_LINKS = {"links": (*LINKS,), **{name: (name,) for name in LINKS}}
_WATCHED = {"tasks": (TASK,), "instructions": (RETIRE,), **_ON_LINKS}
_TRIGGERS = {"launch": (), "never": (), "fault": (FAULT,), "task": (TASK,), **_ON_LINKS}


@dataclass(frozen=True, kw_only=True)
class Choices:
    watch: Sequence[str] = ("links", "tasks")
    trigger: str = "launch"
    before: int = 50  # percent of the buffer
    launch: int | None = None  # no trigger counts before this one, of which the first is 1
    host_colors: bool = False

    def settings(self, plan: Plan, pes: Mask | None = None) -> int:
        """Packed as the plan's. `pes` are those that are watched unless a choice names its own."""
        if not 0 <= self.before <= 100:
            raise InputError(f"the share before the trigger is 0 to 100%, not {self.before}")
        if self.launch is not None and not 1 <= self.launch < 1 << LAUNCH_BITS:
            raise InputError(f"a launch is 1 to {(1 << LAUNCH_BITS) - 1:,}, not {self.launch}")
        watched = _parsed("fault", _TRIGGERS, plan)[2]
        for text in self.watch:
            _, value, sources = _parsed(text, _WATCHED, plan, pes)
            if value is not None:
                raise InputError(f"only a trigger takes a number, so {text!r} cannot be watched")
            watched |= sources
        name, value, triggers = _parsed(self.trigger, _TRIGGERS, plan)
        if value is not None:
            _check_value(name, value, plan)
        is_hosts = name in _ON_LINKS and (value or 0) >= plan.arch.program_colors
        return plan.settings.pack(
            after=max(1, round(MOST_ROWS * (100 - self.before) / 100)),
            value=value or 0,
            any_value=value is None,
            host_colors=self.host_colors or is_hosts,
            on_launch=name == "launch",
            waits=self.launch is not None,
            skipped=(self.launch or 1) - 1,
            watched=watched,
            triggers=triggers,
        )


def _parsed(
    text: str, names: dict[str, tuple[str, ...]], plan: Plan, pes: Mask | None = None
) -> tuple[str, int | None, int]:
    """The name, the number, and a bit for each of the plan's sources."""
    if not (found := _CHOICE.fullmatch(text.lower())) or found[1] not in names:
        raise InputError(
            f"{text!r} is not NAME or NAME@X,Y with one of these names: {', '.join(names)}"
        )
    name, number, places = found.groups()
    if places is not None:
        if not names[name]:
            raise InputError(f"the trigger {name} belongs to no PE, so it takes no @")
        pes = ~select(None, plan.width, plan.height)
        for rect in parse_pes([places]):
            pes |= select(rect, plan.width, plan.height)
    chosen = {
        plan.origin(Source((x, y), event))
        for x, y in plan.pes
        if pes is None or pes[y, x]
        for event in names[name]
    }
    bits = sum(1 << at for at, source in enumerate(plan.sources) if source in chosen)
    return name, None if number is None else int(number), bits


def _check_value(name: str, value: int, plan: Plan) -> None:
    if name in _ON_LINKS:
        what, highest = "color", plan.arch.colors - 1
    elif name == "task":
        what, highest = "task's ID", PENDING_CONTROL_TASK
    else:
        advice = "; --launch chooses a launch" * (name == "launch")
        raise InputError(f"the trigger {name} takes no number{advice}")
    if value > highest:
        raise InputError(f"a {what} is 0 to {highest}, not {value}")
