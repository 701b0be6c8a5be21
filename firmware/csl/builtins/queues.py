"""Setting up queues and flushing them, and what a program's DSDs and tasks need of them."""

from functools import cache

from waferlab.firmware.csl import syntax, types
from waferlab.firmware.csl.builtins.handles import NO_COLOR, files_in_reach, usable_color
from waferlab.firmware.csl.builtins.registry import RUN, SETUP, Call, builtin
from waferlab.firmware.csl.builtins.rules import (
    fields_of_generation,
    require_generation,
    warn,
)
from waferlab.firmware.csl.language import tile
from waferlab.firmware.csl.language.operators import binary
from waferlab.firmware.csl.needs import require
from waferlab.firmware.csl.pe_setup import Queue, Setup
from waferlab.firmware.csl.settings import Settings
from waferlab.firmware.csl.source import Span
from waferlab.firmware.csl.types import INPUT_QUEUE, OUTPUT_QUEUE, U16
from waferlab.firmware.csl.values import Value, whole
from waferlab.firmware.errors import InputError
from waferlab.firmware.wse import registers
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.features import Feature
from waferlab.firmware.wse.instructions import Priority

_BINDINGS = {INPUT_QUEUE: registers.INPUT_QUEUE, OUTPUT_QUEUE: registers.OUTPUT_QUEUE}
_FLUSH = {INPUT_QUEUE: registers.INPUT_FLUSH, OUTPUT_QUEUE: registers.FLUSH}
_FIELDS = ("color", "priority", "ctrl_table_id", "dense_mode")


def priority(arch: Arch, settings: Settings) -> Priority:
    if "priority" in settings:
        require(arch, ".priority", Feature.PRIORITIES)
    return Priority[(settings.choice("priority", "high", "medium", "low") or "default").upper()]


def _spelled(queue: Value) -> str:
    return f"{queue.type.name.replace('_', ' ')} {queue.data}"


@builtin("initialize_queue", 1, 2, only=SETUP)
def _initialize_queue(call: Call) -> None:
    frame, setup = call.frame, call.unit.setup
    queue = call.known(0, INPUT_QUEUE, OUTPUT_QUEUE)
    config = Settings(call.optional(1), "a queue's configuration", *_FIELDS)
    fields_of_generation(frame, 3, config, "ctrl_table_id", "dense_mode")
    if "priority" in config:
        require_generation(frame, 2, "a queue's .priority", "give it to the fabin_dsd")
    config.flag("dense_mode")  # it changes how much a queue holds, and no value
    if queue.type is OUTPUT_QUEUE:
        if only_input := config.fields.keys() & {"priority", "ctrl_table_id"}:
            raise InputError(f"only an input queue has a .{min(only_input)}")
        if "color" in config:
            require_generation(frame, 3, "an output queue's .color", "give it to the fabout_dsd")
    color = None
    if queue.type is INPUT_QUEUE or call.unit.arch.generation == 3:
        if "color" not in config:
            raise InputError(f"on {call.unit.arch.name}, {_spelled(queue)} needs a .color")
        if (color := config.known("color", types.COLOR).data) == NO_COLOR:
            return
        word = registers.QUEUE_BINDING.pack(color=usable_color(call, color), bound=1)
        setup.registers[_BINDINGS[queue.type].at(queue.data)] = word
    if not 0 <= (table := config.number("ctrl_table_id")) < registers.CONTROL_TASKS:
        raise InputError(f".ctrl_table_id must be 0 to {registers.CONTROL_TASKS - 1}, not {table}")
    first = setup.queues.get(queue)
    # A program cannot know which of its libraries' queues we initialize for it.
    if first and not (
        first.color == color and (first.span.source.is_ours or call.node.span.source.is_ours)
    ):
        raise InputError(f"{_spelled(queue)} is already initialized, at {first.span}")
    setup.queues[queue] = Queue(color, priority(call.unit.arch, config), table, call.node.span)
    if table:
        require(call.unit.arch, ".ctrl_table_id", Feature.CONTROL_TASKS)
        call.unit.unfinished.append((call.node.span, lambda: _set_table(setup, queue)))


def _set_table(setup: Setup, queue: Value) -> None:
    if not setup.control_table:
        raise InputError("a .ctrl_table_id needs @set_control_task_table")
    if (base := setup.control_base(queue.data)) >= registers.CONTROL_TASKS:
        last = registers.CONTROL_TASKS - 1
        raise InputError(f"this table starts at control task {base}, but the last is {last}")
    setup.registers[registers.CONTROL_BASE.at(queue.data)] = base


def _color_of(setup: Setup, queue: Value) -> int | None:
    word = setup.registers.get(_BINDINGS[queue.type].at(queue.data), 0)
    binding = registers.QUEUE_BINDING.unpack(word)
    return binding.color if binding.bound else None


@cache
def _initializations(file: syntax.File) -> set[Span]:
    return {
        node.span
        for top in (*file.declarations.values(), *file.comptime_blocks)
        for node in top.walk()
        if isinstance(node, syntax.BuiltinCall) and node.name == "initialize_queue"
    }


def needs_color(call: Call, queue: Value, color: Value | None = None) -> None:
    """Check that the queue gets a color, and that it is `color`, if the caller names one too.

    A PE that skips an `@initialize_queue` may well skip the code that would use that queue.
    """
    setup, arch, span = call.unit.setup, call.unit.arch, call.node.span
    if span.source.is_ours:
        return
    written = set().union(*map(_initializations, files_in_reach(call.frame)))

    def mistake() -> str | None:
        done = {each.span for each in setup.queues.values() if not each.span.source.is_ours}
        if setup.rebinds_queues or (done and not queue.known):
            return None
        if queue.known and (bound := _color_of(setup, queue)) is not None:
            if color and color.known and color.data != bound and queue.type is OUTPUT_QUEUE:
                return f"a WSE-3 sends on the color of {_spelled(queue)}, which is {bound}"
            return None
        if arch.generation == 2 and queue.type is OUTPUT_QUEUE:
            raise InputError(f"on {arch.name} a fabout_dsd needs a .fabric_color")
        cause = (
            f"{_spelled(queue) if queue.known else 'this queue'} never gets a color; "
            f"on {arch.name} it needs @initialize_queue(queue, .{{ .color = ... }}) "
            "in a comptime block"
        )
        if not written <= done:
            return cause if color or not done else None
        binds_itself = color and queue.type is INPUT_QUEUE and done  # in the 1.x dialect
        if arch.generation == 3 and not binds_itself:
            raise InputError(cause)
        return cause

    warn(call.frame, span, mistake)


def note_write(call: Call, address: Value) -> None:
    """A register is written at run time, which may give a queue another color."""
    arch = call.unit.arch
    ranges = (range(each.address, each.at(each.count(arch))) for each in _BINDINGS.values())
    if not address.known or any(address.data in each for each in ranges):
        call.unit.setup.rebinds_queues = True


@builtin("queue_flush", 1, only=RUN, needs=Feature.FLUSHING)
def _queue_flush(call: Call) -> None:
    require_generation(call.frame, 3, "@queue_flush")
    queue = call.value(0, INPUT_QUEUE, OUTPUT_QUEUE)
    bit = binary(call.frame, Value(U16, 1), "<<", queue._replace(type=U16))
    tile.write_register(call.frame, whole(_FLUSH[queue.type].address), bit)
