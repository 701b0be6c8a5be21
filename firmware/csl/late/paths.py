"""Comptime code that tiles go through by different paths, after which they rejoin.

Each path is followed in turn. What they give, and what they leave in variables, is then merged.
Where that cannot be done, all is undone, and the tiles part for good.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from waferlab.firmware.csl.late.group import CURRENT, CannotRejoin, Group, Members, positions
from waferlab.firmware.csl.late.values import Unlike, merged
from waferlab.firmware.errors import InputError

_Result = TypeVar("_Result")
Evaluator = Callable[[Any, Any, Any], Any]  # of a frame, a node and the type that is wanted


def rejoining(evaluate: Evaluator, jump: type[Exception]) -> Evaluator:
    """The same, for a node that has branches. `jump` is raised to leave a node half way."""

    def evaluate_for_group(frame: Any, node: Any, want: Any) -> Any:
        group = CURRENT.get()
        if not (group and frame.comptime) or node in group.cannot_rejoin:
            return evaluate(frame, node, want)
        steps, names = frame.unit.steps, frame.locals
        exits = [len(each.exits) for each in frame.targets]
        taken = [steps]

        def follow() -> Any:
            frame.unit.steps = steps
            value = evaluate(frame, node, want)
            taken.append(frame.unit.steps)
            return value

        try:
            value = _by_every_path(group, follow, (jump, InputError))
        except (CannotRejoin, Unlike):
            group.cannot_rejoin.add(node)
        else:
            frame.unit.steps = max(taken)
            return value
        frame.locals = names
        for target, count in zip(frame.targets, exits, strict=True):
            del target.exits[count:]
        return follow()

    return evaluate_for_group


def _by_every_path(
    group: Group, follow: Callable[[], Any], early_ends: tuple[type[Exception], ...]
) -> Any:
    waiting, early_end = [group.members], None
    ends: list[tuple[Members, Any, dict[Any, Any]]] = []
    while waiting:
        with group.only(waiting.pop()) as path:
            try:
                value = follow()
            except early_ends as end:
                if ends or group.others:
                    raise CannotRejoin from None
                value, early_end = None, end  # all of the group has come this way
            finally:
                written = {each: each.swap(old) for each, old in path.written.items()}
            ends.append((group.members, value, written))
            waiting += group.others
    if len(ends) > 1:
        which = np.empty(len(group.members), np.intp)
        for number, (members, _, _) in enumerate(ends):
            which[positions(members, group.members)] = number
        value = merged([each for _, each, _ in ends], which)
        written = {
            each: merged([new.get(each) or each.read(()) for _, _, new in ends], which)
            for each in dict.fromkeys(variable for _, _, new in ends for variable in new)
        }
    for variable, held in written.items():
        variable.write((), held)
    if early_end:
        raise early_end
    return value


def for_all(evaluate: Callable[[], _Result]) -> _Result:
    """Evaluate what will be remembered, as a global is. It must hold beyond the path."""
    group = CURRENT.get()
    if not (group and group.path):
        return evaluate()
    with group.only(group.path.whole) as path:
        try:
            result = evaluate()
        except InputError:
            raise CannotRejoin from None
        finally:
            for variable, old in path.written.items():
                variable.swap(old)
        if group.others or path.written:
            raise CannotRejoin
    return result
