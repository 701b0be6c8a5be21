"""Colors, queues and IDs, from their numbers."""

from waferlab.firmware.csl import types
from waferlab.firmware.csl.builtins.registry import Call, builtin
from waferlab.firmware.csl.language.conversions import convert
from waferlab.firmware.csl.values import Value
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.registers import CONTROL_TASKS, NO_TASK

NO_COLOR = 32  # what programs give a color param that they do not use


def color(arch: Arch, number: int) -> Value:
    if not (0 <= number < arch.colors or number == NO_COLOR):
        raise InputError(f"{arch.name} has colors 0 to {arch.colors - 1}, not {number}")
    return Value(types.COLOR, number)


def _handle(call: Call, type_: types.Type, what: str, allowed: range) -> Value:
    number = call.value(0, types.Integer, wanted="an integer")
    if number.known and number.data not in allowed:
        has = f"{call.unit.arch.name} has {what} {allowed[0]} to {allowed[-1]}"
        raise call.error(0, f"{has}, not {number.data}")
    return convert(call.frame, number, types.U16)._replace(type=type_)


@builtin("get_color", 1)
def _get_color(call: Call) -> Value:
    number = call.value(0, types.Integer, wanted="an integer")
    if number.known:
        return color(call.unit.arch, number.data)
    return convert(call.frame, number, types.U16)._replace(type=types.COLOR)


@builtin("get_input_queue", 1)
def _get_input_queue(call: Call) -> Value:
    return _handle(call, types.INPUT_QUEUE, "input queues", range(len(call.unit.arch.input_queues)))


@builtin("get_output_queue", 1)
def _get_output_queue(call: Call) -> Value:
    count = len(call.unit.arch.output_queues)
    return _handle(call, types.OUTPUT_QUEUE, "output queues", range(count))


@builtin("get_ut_id", 1)
def _get_ut_id(call: Call) -> Value:
    return _handle(call, types.MICROTHREAD, "microthreads", range(call.unit.arch.microthreads))


@builtin("get_local_task_id", 1)
def _get_local_task_id(call: Call) -> Value:
    arch = call.unit.arch
    first = len(arch.input_queues) if arch.generation == 3 else 0
    return _handle(call, types.LOCAL_TASK, "local task IDs", range(first, NO_TASK + 1))


@builtin("get_control_task_id", 1)
def _get_control_task_id(call: Call) -> Value:
    return _handle(call, types.CONTROL_TASK, "control task IDs", range(CONTROL_TASKS))


def channel_type(arch: Arch) -> types.Type:
    """What a data task is bound to."""
    return types.COLOR if arch.generation == 2 else types.INPUT_QUEUE


@builtin("get_data_task_id", 1)
def _get_data_task_id(call: Call) -> Value:
    # Programs of the 1.x dialect make one from the launch color on either generation, for @rpc.
    arch, value = call.unit.arch, call.value(0)
    of_host = value.type is types.COLOR and value.known and value.data >= arch.program_colors
    if value.type is not channel_type(arch) and not of_host:
        raise call.error(0, f"on {arch.name}, expected {channel_type(arch)}, not {value.type}")
    return value._replace(type=types.DATA_TASK)
