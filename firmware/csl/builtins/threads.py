"""The settings that make an operation a microthread."""

from collections.abc import Sequence

from waferlab.firmware.csl import types
from waferlab.firmware.csl.builtins.queues import priority
from waferlab.firmware.csl.builtins.registry import Call
from waferlab.firmware.csl.builtins.rules import fields_of_generation
from waferlab.firmware.csl.builtins.tasks import check_bound, task_id
from waferlab.firmware.csl.language.coercion import coerce
from waferlab.firmware.csl.language.conversions import convert
from waferlab.firmware.csl.language.frame import Frame, Unit
from waferlab.firmware.csl.language.tile import Choice
from waferlab.firmware.csl.settings import Settings
from waferlab.firmware.csl.source import unsupported
from waferlab.firmware.csl.values import Value
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.instructions import OnControl, Priority
from waferlab.firmware.wse.registers import NO_TASK, TASKS

FIELDS = ("async", "activate", "unblock", "on_control", "priority", "ut_id")
_VERBS = ("activate", "unblock")
_NAMED = {"priority": Priority, "on_control": OnControl}

Carried = dict[str, Choice] | None  # the settings in a DSR


def fixed(number: int) -> Choice:
    return Choice(Value(types.U16, int(number)), tuple)


def check_settings(call: Call, settings: Settings) -> None:
    """All that does not depend on which tasks are bound."""
    fields_of_generation(call.frame, 3, settings, "ut_id")
    needy = [each for each in (*_VERBS, "on_control") if each in settings]
    if needy and not settings.flag("async"):
        raise InputError(f".{needy[0]} needs .async = true")
    if all(verb in settings for verb in _VERBS):
        raise InputError("an operation may have .activate or .unblock, but not both")
    actions = settings.within("on_control", "terminate", *_VERBS)
    if len(actions.fields) > 1:
        raise InputError(".on_control takes just one of terminate, activate and unblock")
    for verb in _VERBS:
        check_bound(call, settings.get(verb), verb)
        check_bound(call, actions.get(verb), verb)


def thread_settings(frame: Frame, settings: Settings) -> dict[str, Choice] | None:
    """The operands of `t.async`, or None if the operation is not asynchronous."""
    if not settings.flag("async"):
        return None
    unit = frame.unit
    choices = {verb: _task(unit, settings, verb) for verb in _VERBS if verb in settings}
    if chosen := priority(unit.arch, settings):
        choices["priority"] = fixed(chosen)
    if "ut_id" in settings:
        choices["thread"] = fixed(settings.known("ut_id", types.MICROTHREAD).data)
    actions = settings.within("on_control", "terminate", *_VERBS)
    for verb in actions.fields:
        action = fixed(OnControl[verb.upper()])
        if verb == "terminate":
            wanted = convert(frame, coerce(frame, actions.required(verb), types.BOOL), types.U16)
            action = Choice(wanted, lambda: (OnControl.READ, OnControl.TERMINATE), checked=False)
        else:
            choices["control_task"] = _task(unit, actions, verb)
        choices |= {"on_control": action, "keep_control": fixed(1)}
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


def merged(
    own: dict[str, int] | None, in_dsrs: Sequence[Carried], thread: int | None, *, on_fabric: bool
) -> list[str]:
    """What precedes an operation whose DSRs may carry settings, which `t.async` would replace.

    What happens at the end is for the operation to say only if it has a fabric DSD.
    """
    carried = next((each for each in in_dsrs if each is not None), None)
    if carried is None:
        return [] if own is None else [spelled(own)]
    own = own or {}
    operands = {
        name: own[name] for name in own if on_fabric or (name == "priority" and name not in carried)
    }
    operands.pop("thread", None)
    if thread not in (None, carried.get("thread", fixed(-1)).value.data):
        operands["thread"] = thread
    if not operands:
        return []
    for name in sorted(carried.keys() - operands.keys()):
        value, candidates, _ = carried[name]
        operands[name], *others = [value.data] if value.known else set(candidates())
        if others:
            raise unsupported("adding settings to a DSR's own when those are chosen at run time")
    return [spelled(operands)]
