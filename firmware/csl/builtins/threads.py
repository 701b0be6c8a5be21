"""The settings that make an operation a microthread."""

from waferlab.firmware.csl import types
from waferlab.firmware.csl.builtins.tasks import task_id
from waferlab.firmware.csl.language.frame import Unit
from waferlab.firmware.csl.language.tile import Choice
from waferlab.firmware.csl.settings import Settings
from waferlab.firmware.csl.source import unsupported
from waferlab.firmware.csl.values import Value
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.instructions import OnControl, Priority
from waferlab.firmware.wse.registers import NO_TASK, TASKS

FIELDS = ("async", "activate", "unblock", "on_control", "priority", "ut_id")
_NAMED = {"priority": Priority, "on_control": OnControl}


def priority(settings: Settings) -> Priority:
    return Priority[(settings.choice("priority", "high", "medium", "low") or "default").upper()]


def fixed(number: int) -> Choice:
    return Choice(Value(types.U16, int(number)), tuple)


def thread_settings(unit: Unit, settings: Settings) -> dict[str, Choice] | None:
    """The operands of `t.async`, or None if the operation is not asynchronous."""
    if not settings.flag("async"):
        if needy := [each for each in ("activate", "unblock", "on_control") if each in settings]:
            raise InputError(f".{needy[0]} needs .async = true")
        return None
    choices = {
        verb: _task(unit, settings, verb) for verb in ("activate", "unblock") if verb in settings
    }
    if chosen := priority(settings):
        choices["priority"] = fixed(chosen)
    if thread := settings.get("ut_id"):
        if thread.type is not types.MICROTHREAD:
            raise InputError(f".ut_id must be a ut_id, not {thread.type}")
        choices["thread"] = Choice(thread, lambda: range(unit.arch.microthreads))
    actions = settings.within("on_control", "terminate", "activate", "unblock")
    if len(actions.fields) > 1:
        raise InputError(".on_control takes just one of terminate, activate and unblock")
    for verb in actions.fields:
        if verb != "terminate":
            choices["control_task"] = _task(unit, actions, verb)
        if verb != "terminate" or actions.flag(verb):
            choices["on_control"] = fixed(OnControl[verb.upper()])
    return choices


def _task(unit: Unit, settings: Settings, verb: str) -> Choice:
    def candidates() -> list[int]:
        if verb == "unblock":
            return [*range(TASKS), NO_TASK]
        return [*(key for key, each in unit.setup.tasks.items() if not each.takes_data), NO_TASK]

    return Choice(task_id(unit, settings.required(verb), local=verb == "activate"), candidates)


def spelled(operands: dict[str, int]) -> str:
    """The instruction `t.async`."""
    return "t.async " + ", ".join(
        f"{name}={_NAMED[name](number).name.lower() if name in _NAMED else number}"
        for name, number in operands.items()
    )


def merged(own: dict[str, int], carried: dict[str, Choice] | None, *, on_fabric: bool) -> list[str]:
    """What precedes an operation whose DSRs may carry settings, which `t.async` would replace.

    What happens at the end is for the operation to say only if it has a fabric DSD.
    """
    if carried is None:
        return [spelled(own)]
    ours = own.keys() if on_fabric else own.keys() & {"thread", "priority"} - carried.keys()
    if not ours:
        return []
    operands = {name: own[name] for name in sorted(ours)}
    for name in sorted(carried.keys() - ours):
        value, candidates, _ = carried[name]
        operands[name], *others = [value.data] if value.known else set(candidates())
        if others:
            raise unsupported("adding settings to a DSR's own when those are chosen at run time")
    return [spelled(operands)]
