"""Activating tasks, and blocking and unblocking tasks and microthreads."""

from waferlab.firmware.csl import types
from waferlab.firmware.csl.builtins.handles import channel_type
from waferlab.firmware.csl.builtins.registry import RUN, SETUP, Call, builtin
from waferlab.firmware.csl.builtins.rules import require_generation, warn
from waferlab.firmware.csl.language import tile
from waferlab.firmware.csl.language.frame import Frame, Unit
from waferlab.firmware.csl.language.operators import binary
from waferlab.firmware.csl.needs import require
from waferlab.firmware.csl.types import U16
from waferlab.firmware.csl.values import Value, whole
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.features import Feature
from waferlab.firmware.wse.registers import NO_TASK, TASKS, TEARDOWN_TASK, THREADS_BLOCKED


def task_id(unit: Unit, value: Value, *, local: bool) -> Value:
    """The ID that a task's name, an ID, or a channel stands for."""
    type_ = value.type
    if isinstance(type_, types.Signature):
        ids = [key for key, each in unit.setup.tasks.items() if each.function == value]
        if len(ids) != 1:
            name = value.data.declaration.name
            raise InputError(f"{name} must be bound to one ID to stand for it, not {len(ids)}")
        type_ = types.DATA_TASK if unit.setup.tasks[ids[0]].takes_data else types.LOCAL_TASK
        value = Value(type_, ids[0])
    allowed = [types.LOCAL_TASK, *[types.DATA_TASK, channel_type(unit.arch)] * (not local)]
    if type_ not in allowed:
        raise InputError(f"expected {' or '.join(map(str, allowed))}, not {type_}")
    return value._replace(type=U16)


def check_bound(call: Call, value: Value | None, verb: str) -> None:
    """Warn if the ID that is activated or unblocked here has no task."""
    if not (value and value.known and value.type in (types.LOCAL_TASK, types.DATA_TASK)):
        return
    setup, number = call.unit.setup, value.data
    done = f"task ID {number} is {'activated' if verb == 'activate' else 'unblocked'} here"

    def mistake() -> str | None:
        if task := setup.tasks.get(number):
            is_wrong = task.takes_data and verb == "activate"
            return f"{done}, but {task.span} binds it to a data task" if is_wrong else None
        for_handlers = number == TEARDOWN_TASK and setup.handlers
        for_control = value.type is types.DATA_TASK and setup.control_tasks
        if for_handlers or for_control or number == NO_TASK:
            return None
        return f"{done}, but no task is bound to it"

    warn(call.frame, call.node.span, mistake)


def _change_thread(call: Call, thread: Value, blocks: bool) -> None:
    frame, address = call.frame, THREADS_BLOCKED.address
    require_generation(frame, 3, f"@{call.node.name} of a microthread")
    require(frame.unit.arch, f"@{call.node.name} of a microthread", Feature.PRIORITIES)
    registers = call.unit.setup.registers
    if frame.comptime:
        before = Value(U16, registers.get(address, 0))
    else:
        before = tile.read_register(frame, whole(address))
    bit = binary(frame, Value(U16, 1), "<<", thread._replace(type=U16))
    after = binary(frame, before, "|", bit)
    after = after if blocks else binary(frame, after, "^", bit)
    if frame.comptime:
        registers[address] = after.data
    else:
        tile.write_register(frame, whole(address), after)


@builtin("activate block unblock", 1, only=RUN + SETUP)
def _change(call: Call) -> None:
    verb, given = call.node.name, call.value(0)

    def emit(frame: Frame) -> None:
        number = task_id(frame.unit, given, local=verb == "activate")
        if not number.known:
            tile.instruction(frame, f"task.{verb} (a0)", number, touches_memory=False)
        elif number.data < TASKS:
            tile.instruction(frame, f"task.{verb} {number.data}(zero)", touches_memory=False)

    if verb != "block":
        check_bound(call, given, verb)
    if verb != "activate" and given.type is types.MICROTHREAD:
        _change_thread(call, given, verb == "block")
    elif verb != "activate" and call.frame.comptime and not isinstance(given.type, types.Signature):
        call.unit.setup.blocked[task_id(call.unit, given, local=False).data] = verb == "block"
    else:
        call.emit(emit)
