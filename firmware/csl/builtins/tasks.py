"""Binding tasks and handlers, and activating, blocking and unblocking."""

from waferlab.firmware.csl import types
from waferlab.firmware.csl.builtins.handles import channel_type
from waferlab.firmware.csl.builtins.registry import RUN, SETUP, Call, builtin
from waferlab.firmware.csl.colors import program_color
from waferlab.firmware.csl.language import tile
from waferlab.firmware.csl.language.frame import Frame, Unit
from waferlab.firmware.csl.pe_setup import Binding
from waferlab.firmware.csl.source import unsupported
from waferlab.firmware.csl.values import Value
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.registers import NO_TASK, TASKS


def _bind(call: Call, table: dict[int, Binding], key: int, what: str, binding: Binding) -> None:
    if key in table:
        raise InputError(f"{what} {key} is already bound, at {table[key].span}")
    table[key] = binding


def _task(call: Call, takes_payload: bool) -> Value:
    task = call.known(0)
    if not (isinstance(task.type, types.Signature) and task.type.is_task):
        raise call.error(0, f"expected a task, not {task.type}")
    widths = [each.bits for each in task.type.parameters]
    if widths and not takes_payload:
        raise call.error(0, "a local task takes no arguments")
    if not all(widths) or sum(widths) > 32:
        raise call.error(0, "a task's parameters must be numbers that fit in a wavelet's 32 bits")
    return task


def _usable_id(call: Call, type_: types.Type) -> int:
    if (number := int(call.data(1, type_))) == NO_TASK:
        raise call.error(1, f"ID {NO_TASK} means no task, so none can be bound to it")
    return number


@builtin("bind_local_task", 2, only=SETUP)
def _bind_local_task(call: Call) -> None:
    binding = Binding(_task(call, takes_payload=False), call.node.span)
    _bind(call, call.unit.setup.tasks, _usable_id(call, types.LOCAL_TASK), "task ID", binding)


@builtin("bind_data_task", 2, only=SETUP)
def _bind_data_task(call: Call) -> None:
    binding = Binding(_task(call, takes_payload=True), call.node.span, takes_data=True)
    channel = program_color(call.unit.arch, call.data(1, types.DATA_TASK))
    _bind(call, call.unit.setup.tasks, channel, "task ID", binding)


@builtin("bind_control_task", 2, only=SETUP)
def _bind_control_task(call: Call) -> None:
    binding = Binding(_task(call, takes_payload=True), call.node.span)
    number = _usable_id(call, types.CONTROL_TASK)
    _bind(call, call.unit.setup.control_tasks, number, "control task ID", binding)


@builtin("set_control_task_table", 0, 1, only=SETUP)
def _set_control_task_table(call: Call) -> None:
    """The tile's control tasks always have a table of their own."""
    call.optional(0)


def _handler(call: Call) -> Binding:
    return Binding(call.coerced(0, types.signature((), types.VOID)), call.node.span)


@builtin("set_teardown_handler", 2, only=SETUP)
def _set_teardown_handler(call: Call) -> None:
    color = program_color(call.unit.arch, call.data(1, types.COLOR))
    _bind(call, call.unit.setup.teardown_handlers, color, "the handler of color", _handler(call))


def flushable_queue(call: Call, at: int) -> Value:
    queue = call.value(at, types.INPUT_QUEUE, types.OUTPUT_QUEUE)
    if queue.type is types.INPUT_QUEUE:
        raise unsupported("flushing an input queue")
    return queue


@builtin("set_empty_queue_handler", 2, only=SETUP)
def _set_empty_queue_handler(call: Call) -> None:
    queue = flushable_queue(call, 1).data
    _bind(call, call.unit.setup.flush_handlers, queue, "the handler of queue", _handler(call))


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
    if type_ is types.MICROTHREAD:
        raise unsupported("blocking a microthread")
    allowed = [types.LOCAL_TASK, *[types.DATA_TASK, channel_type(unit.arch)] * (not local)]
    if type_ not in allowed:
        raise InputError(f"expected {' or '.join(map(str, allowed))}, not {type_}")
    return value._replace(type=types.U16)


@builtin("activate block unblock", 1, only=RUN + SETUP)
def _change(call: Call) -> None:
    verb, given = call.node.name, call.value(0)

    def emit(frame: Frame) -> None:
        number = task_id(frame.unit, given, local=verb == "activate")
        if not number.known:
            tile.instruction(frame, f"task.{verb} (a0)", number, touches_memory=False)
        elif number.data < TASKS:
            tile.instruction(frame, f"task.{verb} {number.data}(zero)", touches_memory=False)

    if verb != "activate" and call.frame.comptime and not isinstance(given.type, types.Signature):
        call.unit.setup.blocked[task_id(call.unit, given, local=False).data] = verb == "block"
    else:
        call.emit(emit)
