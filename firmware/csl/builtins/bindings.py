"""Binding tasks and handlers to their IDs, and the tables that hold them."""

from collections.abc import Sequence
from typing import TypeVar

from waferlab.firmware.csl import types
from waferlab.firmware.csl.builtins.handles import usable_color, uses_memcpy
from waferlab.firmware.csl.builtins.queues import needs_color
from waferlab.firmware.csl.builtins.registry import SETUP, Call, builtin
from waferlab.firmware.csl.builtins.rules import require_generation, warn
from waferlab.firmware.csl.pe_setup import Binding, ControlTable, Setup
from waferlab.firmware.csl.settings import Settings
from waferlab.firmware.csl.values import Value
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse import registers
from waferlab.firmware.wse.features import Feature
from waferlab.firmware.wse.registers import NO_TASK, ROTATIONS, TEARDOWN_TASK

Key = TypeVar("Key")
_PAYLOADS = ([16], [32], [16, 16])  # the widths of a task's parameters
_ENTRY_SIZES, _STRIDES = (2, 4, 8), range(1, 8)
_OF_MEMCPY: dict[types.Type, Sequence[int]] = {
    types.LOCAL_TASK: (27, 28, 30),
    types.CONTROL_TASK: range(33, 38),
}


def _bind(table: dict[Key, Binding], key: Key, what: str, binding: Binding) -> None:
    if key in table:
        raise InputError(f"{what} is already bound, at {table[key].span}")
    table[key] = binding


def _task(call: Call, at: int, kind: types.Type) -> Binding:
    task = call.known(at)
    if not (isinstance(task.type, types.Signature) and task.type.is_task):
        raise call.error(at, f"expected a task, not {task.type}")
    widths = [each.bits for each in task.type.parameters]
    if widths and kind is types.LOCAL_TASK:
        raise call.error(at, "a local task takes no arguments")
    if not widths and kind is types.DATA_TASK:
        raise call.error(at, "a data task needs a parameter, for the wavelet that starts it")
    if widths and widths not in _PAYLOADS:
        raise call.error(at, "a task takes a wavelet as one number of 16 or 32 bits, or two of 16")
    return Binding(task, call.node.span, takes_data=kind is types.DATA_TASK)


def _usable_id(call: Call, type_: types.Type) -> int:
    if (number := int(call.data(1, type_))) == NO_TASK:
        raise call.error(1, f"ID {NO_TASK} means no task, so none can be bound to it")
    if number in _OF_MEMCPY[type_] and uses_memcpy(call.frame):
        warn(call.frame, call.node.span, lambda: f"on a wafer, memcpy takes task ID {number}")
    return number


@builtin("bind_local_task", 2, only=SETUP)
def _bind_local_task(call: Call) -> None:
    binding, number = _task(call, 0, types.LOCAL_TASK), _usable_id(call, types.LOCAL_TASK)
    _bind(call.unit.setup.tasks, number, f"task ID {number}", binding)


def _bind_channel(call: Call, at: int) -> int:
    binding, channel = _task(call, 0, types.DATA_TASK), call.data(at, types.DATA_TASK)
    _bind(call.unit.setup.tasks, usable_color(call, channel), f"task ID {channel}", binding)
    if call.unit.arch.generation == 3:
        needs_color(call, Value(types.INPUT_QUEUE, channel))
    return int(channel)


@builtin("bind_data_task", 2, only=SETUP)
def _bind_data_task(call: Call) -> None:
    _bind_channel(call, 1)


def _check_own_table(call: Call, number: int) -> None:
    """The tile always has two tables, but on a wafer they are one until a program splits them."""
    setup = call.unit.setup
    other = setup.tasks.get(number)
    if number == TEARDOWN_TASK:
        other = next(iter(setup.handlers), other)
    if other and not setup.control_table:
        split = ", or call @set_control_task_table" * (call.unit.arch.generation == 3)
        raise InputError(
            f"control tasks share a table with other tasks, and ID {number} is bound at "
            f"{other.span}; choose another{split}"
        )


@builtin("bind_control_task", 2, only=SETUP, needs=Feature.CONTROL_TASKS)
def _bind_control_task(call: Call) -> None:
    binding, number = _task(call, 0, types.CONTROL_TASK), _usable_id(call, types.CONTROL_TASK)
    _bind(call.unit.setup.named_control_tasks, number, f"control task ID {number}", binding)
    call.unit.unfinished.append((call.node.span, lambda: _check_own_table(call, number)))


@builtin("set_control_task_table", 0, 1, only=SETUP, needs=Feature.CONTROL_TASKS)
def _set_control_task_table(call: Call) -> None:
    require_generation(call.frame, 3, "@set_control_task_table")
    config = Settings(call.optional(0), "a control task table", "instructions", "stride")
    if first := call.unit.setup.control_table:
        raise InputError(f"the control task table is already set, at {first.span}")
    # The tile's entries are addresses, so their size decides nothing.
    if (size := config.number("instructions", 4)) not in _ENTRY_SIZES:
        raise InputError(f".instructions must be 2, 4 or 8, not {size}")
    if (stride := config.number("stride", 1)) not in _STRIDES:
        raise InputError(f".stride must be {_STRIDES[0]} to {_STRIDES[-1]}, not {stride}")
    call.unit.setup.control_table = ControlTable(stride, call.node.span)


@builtin("bind_rotating_tasks", 4, only=SETUP, needs=Feature.CONTROL_TASKS)
def _bind_rotating_tasks(call: Call) -> None:
    require_generation(call.frame, 3, "@bind_rotating_tasks")
    setup, config = call.unit.setup, Settings(call.value(3), "a rotation", "init", "limit")
    config.required("limit")
    count, limit = config.number("init"), config.number("limit")
    if not 0 <= limit <= types.U16.highest:
        raise InputError(f".limit must be 0 to {types.U16.highest}, not {limit}")
    if not 0 <= count <= limit:
        raise InputError(f".init must be 0 to the limit of {limit}, not {count}")
    if (slot := len(setup.alternates)) == ROTATIONS:
        raise InputError(f"a PE has at most {ROTATIONS} pairs of rotating tasks")
    queue = _bind_channel(call, 2)
    setup.alternates[queue] = _task(call, 1, types.CONTROL_TASK)
    setup.registers |= {
        registers.ROTATION.at(slot): registers.ROTATION_SETTINGS.pack(queue=queue, on=1),
        registers.ROTATION_COUNT.at(slot): count,
        registers.ROTATION_LIMIT.at(slot): limit,
    }

    def check() -> None:
        _check_alternate(setup, queue)
        _check_own_table(call, setup.control_base(queue))

    call.unit.unfinished.append((call.node.span, check))


def _check_alternate(setup: Setup, queue: int) -> None:
    if (other := setup.control_tasks[setup.control_base(queue)]) is not setup.alternates[queue]:
        raise InputError(
            f"the second task is control task 0 of input queue {queue}, which is also bound at "
            f"{other.span}; give that queue a .ctrl_table_id of its own"
        )


def _handler(call: Call) -> Binding:
    return Binding(call.coerced(0, types.signature((), types.VOID)), call.node.span)


@builtin("set_teardown_handler", 2, only=SETUP, needs=Feature.TEARDOWN)
def _set_teardown_handler(call: Call) -> None:
    color = usable_color(call, call.data(1, types.COLOR))
    _bind(call.unit.setup.teardown_handlers, color, f"the handler of color {color}", _handler(call))


@builtin("set_empty_queue_handler", 2, only=SETUP, needs=Feature.FLUSHING)
def _set_empty_queue_handler(call: Call) -> None:
    require_generation(call.frame, 3, "@set_empty_queue_handler")
    queue = call.known(1, types.INPUT_QUEUE, types.OUTPUT_QUEUE)
    what = f"the handler of {queue.type} {queue.data}"
    _bind(call.unit.setup.flush_handlers, queue, what, _handler(call))
