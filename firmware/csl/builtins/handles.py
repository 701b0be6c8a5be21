"""Colors, queues and IDs, from their numbers."""

from functools import cache
from typing import Any

from waferlab.firmware.csl import queue_numbers, syntax, types
from waferlab.firmware.csl.builtins.registry import Call, builtin
from waferlab.firmware.csl.builtins.rules import require_generation
from waferlab.firmware.csl.colors import more_colors, program_color
from waferlab.firmware.csl.language.conversions import convert
from waferlab.firmware.csl.language.frame import Frame
from waferlab.firmware.csl.values import Value
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import Direction
from waferlab.firmware.wse.registers import CONTROL_TASKS, TASKS

NO_COLOR = 32  # what programs give a color param that they do not use
MEMCPY_COLORS = range(21, 24)

_KINDS = {
    types.COLOR: "colors",
    types.INPUT_QUEUE: "input queues",
    types.OUTPUT_QUEUE: "output queues",
    types.MICROTHREAD: "microthreads",
    types.LOCAL_TASK: "local task IDs",
    types.CONTROL_TASK: "control task IDs",
}
_BY_BUILTIN = {f"get_{each}": each for each in _KINDS}


@cache
def _numbers(arch: Arch) -> dict[types.Type, range]:
    first_local = len(arch.input_queues) if arch.generation == 3 else 0
    return {
        types.COLOR: range(arch.program_colors),
        types.INPUT_QUEUE: range(len(arch.input_queues)),
        types.OUTPUT_QUEUE: range(len(arch.output_queues)),
        types.MICROTHREAD: range(arch.microthreads),
        types.LOCAL_TASK: range(first_local, TASKS),
        types.CONTROL_TASK: range(CONTROL_TASKS),
    }


def check_number(arch: Arch, type_: Any, number: int) -> None:
    allowed = _numbers(arch)[type_]
    if number not in allowed and (type_, number) != (types.COLOR, NO_COLOR):
        has = f"{arch.name} has {_KINDS[type_]} {allowed[0]} to {allowed[-1]}"
        advice = more_colors(number) if type_ is types.COLOR else ""
        raise InputError(f"{has}, not {str(number)[:40]}{advice}")


def color(arch: Arch, number: int) -> Value:
    check_number(arch, types.COLOR, number)
    return Value(types.COLOR, number)


def files_in_reach(frame: Frame) -> list[syntax.File]:
    """This module's file, and those of the modules that import it."""
    module, session = frame.module, frame.unit.session
    sources = [span.source for relation, span in module.imports if relation == "imported from"]
    return [module.file, *(session.parsed(each.path, each.name) for each in sources)]


@cache
def _imports_memcpy(file: syntax.File) -> bool:
    # The import is evaluated when it is first needed, which may be after the colors are routed.
    texts = (
        node.value
        for declaration in file.declarations.values()
        for node in declaration.walk()
        if isinstance(node, syntax.Literal)
    )
    return any(isinstance(each, bytes) and each.startswith(b"<memcpy/") for each in texts)


def uses_memcpy(frame: Frame) -> bool:
    return frame.unit.session.options.memcpy or any(map(_imports_memcpy, files_in_reach(frame)))


def usable_color(call: Call, number: int) -> int:
    """The tile's host has colors of its own, but on a wafer memcpy takes three of a program's."""
    if number in MEMCPY_COLORS and uses_memcpy(call.frame):
        first = MEMCPY_COLORS[0]
        raise InputError(
            f"color {number} belongs to memcpy; a program that uses it has 0 to {first - 1}"
        )
    return program_color(call.unit.arch, number)


def checked(arch: Arch, value: Value) -> Value:
    """The value, unless it is a handle to what the tile lacks, as `@bitcast` could make."""
    if value.known and value.type in _KINDS:
        check_number(arch, value.type, value.data)
    elif value.known and value.type is types.DIRECTION and value.data >= len(Direction):
        raise InputError(f"no direction has the number {value.data}")
    return value


@builtin(" ".join(_BY_BUILTIN), 1)
def _get_handle(call: Call) -> Value:
    type_, number = _BY_BUILTIN[call.node.name], call.value(0, types.Integer, wanted="an integer")
    if type_ is types.MICROTHREAD:
        require_generation(call.frame, 3, "@get_ut_id")
    hosts = (types.COLOR, call.unit.arch.program_colors)
    if (type_, number.data) == hosts and call.node.span.source.is_ours:  # <memcpy> names it
        return Value(*hosts)
    return handle(call, type_, number)


def handle(call: Call, type_: types.Type, number: Value) -> Value:
    """The color, queue or ID that has the program's number."""
    numbers, may_wrap = call.unit.queue_numbers, type_ in queue_numbers.NAMES
    if number.known:
        place = numbers.place(type_, number.data) if may_wrap else number.data
        return checked(call.unit.arch, Value(type_, place))
    if may_wrap and not call.node.span.source.is_ours:  # a library also names each that it takes
        numbers.place_any(type_)
    return convert(call.frame, number, types.U16)._replace(type=type_)


def channel_type(arch: Arch) -> types.Type:
    """What a data task is bound to."""
    return types.COLOR if arch.generation == 2 else types.INPUT_QUEUE


@builtin("get_data_task_id", 1)
def _get_data_task_id(call: Call) -> Value:
    # Programs of the 1.x dialect make one from the launch color on either generation, for @rpc.
    arch, value = call.unit.arch, call.value(0)
    of_host = value.type is types.COLOR and value.known and value.data >= MEMCPY_COLORS[0]
    if value.type is not channel_type(arch) and not of_host:
        raise call.error(0, f"on {arch.name}, expected {channel_type(arch)}, not {value.type}")
    return value._replace(type=types.DATA_TASK)
