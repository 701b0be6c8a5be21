"""What each memory-mapped register reads as, and what writing it does."""

from collections.abc import Callable
from operator import attrgetter
from typing import NamedTuple

from waferlab.cosim.wse.model.bits import members
from waferlab.cosim.wse.model.fabric_operands import FabricIn, FabricOut
from waferlab.cosim.wse.model.fifos import InFifo
from waferlab.cosim.wse.model.queues import Queues
from waferlab.cosim.wse.model.routes import Routes
from waferlab.cosim.wse.model.state import TileState
from waferlab.cosim.wse.model.thread import Thread
from waferlab.firmware.wse import registers as names
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import CONTROL_PAYLOAD, NO_COLOR
from waferlab.firmware.wse.registers import (
    ROTATION_SETTINGS,
    STATUS_FLAGS,
    TASKS,
    THREAD_CHANNELS,
    THREAD_OPERANDS,
    Event,
    Register,
)

Reader = Callable[[TileState, int], int]  # (tile, index in the array) -> value
Writer = Callable[[TileState, int, int], None]

UNTIMED_EVENTS = Event.INSTRUCTIONS, Event.MULTIPLY_ADDS, Event.HOPS
_TASK_BITS = CONTROL_PAYLOAD.widths["task"]


class _Number(NamedTuple):
    """A register, or a pair, that is just a number in the tile: the attribute at `path`."""

    path: str
    bits: Callable[[Arch], int]

    def read(self, tile: TileState, index: int) -> int:
        return _half(attrgetter(self.path)(tile), index)

    def write(self, tile: TileState, index: int, value: int) -> None:
        part, _, name = self.path.rpartition(".")
        owner = attrgetter(part)(tile) if part else tile
        number = getattr(owner, name) & ~(0xFFFF << 16 * index) | value << 16 * index
        setattr(owner, name, number & (1 << self.bits(tile.arch)) - 1)


class _Array(NamedTuple):
    """Registers that are just the list at `path` in the tile."""

    path: str
    bits: int = 16

    def read(self, tile: TileState, index: int) -> int:
        return int(attrgetter(self.path)(tile)[index])

    def write(self, tile: TileState, index: int, value: int) -> None:
        attrgetter(self.path)(tile)[index] = value & (1 << self.bits) - 1


def _half(value: int, index: int) -> int:
    return value >> 16 * index & 0xFFFF


def _of_thread(read: Callable[[Thread], int]) -> Reader:
    return lambda tile, number: (
        read(tile.threads.latest[number]) if number in tile.threads.latest else 0
    )


def _colors(thread: Thread) -> int:
    operands = {name: getattr(thread.computation, name) for name in THREAD_CHANNELS.fields}
    return THREAD_CHANNELS.pack(
        **{
            name: operand.color if isinstance(operand, FabricIn | FabricOut) else NO_COLOR
            for name, operand in operands.items()
        }
    )


def _places(thread: Thread) -> int:
    fields = {"dest": thread.output.queue if thread.output else 0, "packed": 0}
    for bit, name in enumerate(THREAD_CHANNELS.fields):
        operand = getattr(thread.computation, name)
        if isinstance(operand, InFifo):
            fields |= {name: operand.fifo.number, f"{name}_is_fifo": 1}
        elif isinstance(operand, FabricIn | FabricOut):
            fields["packed"] |= operand.packed << bit
    return THREAD_OPERANDS.pack(**fields, endless=thread.endless)


def _held(tile: TileState, index: int) -> int:
    colors = tile.router.occupied
    for wavelets in tile.ramp_sources():
        colors |= 1 << wavelets[0].color
    return _half(colors & (1 << tile.arch.program_colors) - 1, index)


def _status(tile: TileState, _: int) -> int:
    return STATUS_FLAGS.pack(busy=tile.tasks.busy, running=tile.tasks.running, halted=tile.halted)


def _latched(count: Callable[[TileState], int]) -> Reader:
    def read(tile: TileState, index: int) -> int:
        if index == 0:
            tile.latched_cycle = count(tile)
        return _half(tile.latched_cycle, index)

    return read


def _write_timestamp(tile: TileState, index: int, _: int) -> None:
    if index == 0:
        tile.stopwatch.clear()


def _events(tile: TileState, index: int) -> int:
    counts = dict(zip(UNTIMED_EVENTS, tile.event_counts(), strict=True))
    return _half(counts.get(Event(index // 2), 0), index % 2)


def _queue_status(holds: Callable[[Queues, int], bool]) -> Reader:
    def read(tile: TileState, index: int) -> int:
        queues = tile.outputs if index else tile.inputs
        return sum(holds(queues, each) << each for each in range(len(queues.colors)))

    return read


def _flush(queues: Queues, value: int) -> None:
    queues.flushing |= value & (1 << len(queues.colors)) - 1


def _clear_flushed(queues: Queues, value: int) -> None:
    queues.flushed &= ~value


def _write_stream_out(tile: TileState, index: int, value: int) -> None:
    _STREAM_OUT.write(tile, index, value)
    for color in members(tile.router.occupied):
        tile.router.rerouted(color)  # an edge may have been all that its wavelet waited for


def _write_torn_down(tile: TileState, index: int, value: int) -> None:
    tile.router.torn_down &= ~(value << 16 * index)


def _reroute(write: Callable[[Routes, int, int], None]) -> Writer:
    def act(tile: TileState, color: int, value: int) -> None:
        write(tile.router.routes, color, value)
        tile.router.rerouted(color)

    return act


_STREAM_OUT = _Number("router.stream_out", lambda arch: arch.program_colors)
# Those whose writing does nothing more.
_PLAIN: dict[Register, _Number | _Array] = {
    names.RANDOM: _Number("random", lambda _: 32),
    names.FLOAT_MODE: _Number("float_mode", lambda _: 1),
    names.LENGTH_MODE: _Number("length_mode", lambda _: 1),
    names.TRANSFORM_MASK: _Number(
        "descriptors.transform_mask", lambda _: names.TRANSFORM_MASK_BITS
    ),
    names.THREADS_BLOCKED: _Number("threads.blocked", lambda arch: arch.microthreads),
    names.MAIN_PRIORITY: _Number("threads.main_priority", lambda _: 2),
    names.CODE_END: _Number("memory.code_end", lambda _: 16),
    names.STACK_LIMIT: _Number("stack_limit", lambda _: 16),
    names.BLOCKED: _Number("tasks.blocked", lambda _: TASKS),
    names.HIGH_PRIORITY: _Number("tasks.high_priority", lambda _: TASKS),
    names.INJECT_HIGH: _Number("router.inject_high", lambda arch: arch.program_colors),
    names.INJECT_LOW: _Number("router.inject_low", lambda arch: arch.program_colors),
    names.CONTROL_TASK: _Array("tasks.control_table"),
    names.CONTROL_BASE: _Array("tasks.control_bases", _TASK_BITS),
    names.ROTATION: _Array("tasks.rotations.words", ROTATION_SETTINGS.width),
    names.ROTATION_COUNT: _Array("tasks.rotations.counts"),
    names.ROTATION_LIMIT: _Array("tasks.rotations.limits"),
    names.FILTER_COUNT: _Array("filters.counts"),
    names.FILTER_LIMIT: _Array("filters.limits"),
    names.FILTER_MAX: _Array("filters.maxima"),
    names.FILTER_RELOAD: _Array("filters.reloads"),
}

READERS: dict[Register, Reader] = {
    **{register: each.read for register, each in _PLAIN.items()},
    names.TASK: lambda tile, task: tile.tasks.table[task],
    names.INPUT_QUEUE: lambda tile, queue: tile.inputs.bindings[queue],
    names.OUTPUT_QUEUE: lambda tile, queue: tile.outputs.bindings[queue],
    names.EVENTS: _events,
    names.QUEUES_EMPTY: _queue_status(lambda queues, each: queues.is_empty(each)),
    names.QUEUES_FULL: _queue_status(lambda queues, each: queues.is_full(each)),
    names.UNDONE: lambda tile, index: _half(tile.threads.undone, index),
    names.STOPPED: lambda tile, _: tile.threads.stopped,
    names.LAUNCH: lambda tile, _: tile.tasks.launch_address,
    names.STATUS: _status,
    names.FAULT_CAUSE: lambda tile, _: tile.fault.cause,
    names.FAULT_PC: lambda tile, _: tile.fault.pc,
    names.FAULT_DETAIL: lambda tile, _: tile.fault.detail,
    names.PE_X: lambda tile, _: tile.x,
    names.PE_Y: lambda tile, _: tile.y,
    names.THREADS_LIVE: lambda tile, _: sum(1 << number for number in tile.threads.live),
    names.FLUSH: lambda tile, _: tile.outputs.flushing,
    names.FLUSHED: lambda tile, _: tile.outputs.flushed,
    names.INPUT_FLUSH: lambda tile, _: tile.inputs.flushing,
    names.INPUT_FLUSHED: lambda tile, _: tile.inputs.flushed,
    names.TORN_DOWN: lambda tile, index: _half(tile.router.torn_down, index),
    names.ACTIVATED: lambda tile, index: _half(tile.tasks.activated, index),
    names.UNREAD: lambda tile, index: _half(tile.inputs.unread, index),
    names.CYCLE: _latched(lambda tile: tile.clock()),
    names.TIMESTAMP: _latched(lambda tile: tile.stopwatch.read()),
    names.TIMER_CONTROL: lambda tile, _: tile.stopwatch.control,
    names.THREAD_PC: _of_thread(lambda thread: thread.pc),
    names.THREAD_LEFT: _of_thread(lambda thread: min(thread.left, 0xFFFF)),
    names.THREAD_COLORS: _of_thread(_colors),
    names.THREAD_LENGTH: _of_thread(lambda thread: min(thread.length, 0xFFFF)),
    names.THREAD_QUEUES: _of_thread(_places),
    names.HELD: _held,
    names.STREAM_OUT: _STREAM_OUT.read,
    names.FILTER: lambda tile, number: tile.filters.words[number],
    names.ROUTES: lambda tile, color: tile.router.routes.words[color],
    names.SWITCHES: lambda tile, color: tile.router.routes.switches[color],
    names.SWITCH_TX: lambda tile, color: tile.router.routes.switch_sets[color],
    names.MESSAGES: lambda tile, _: int(bool(tile.router.routes.steered)),
}

WRITERS: dict[Register, Writer] = {
    **{register: each.write for register, each in _PLAIN.items()},
    names.TASK: lambda tile, task, value: tile.tasks.bind(task, value),
    names.INPUT_QUEUE: lambda tile, queue, value: tile.inputs.bind(queue, value),
    names.OUTPUT_QUEUE: lambda tile, queue, value: tile.outputs.bind(queue, value),
    names.LAUNCH: lambda tile, _, value: tile.tasks.launch(value),
    names.FLUSH: lambda tile, _, value: _flush(tile.outputs, value),
    names.FLUSHED: lambda tile, _, value: _clear_flushed(tile.outputs, value),
    names.INPUT_FLUSH: lambda tile, _, value: _flush(tile.inputs, value),
    names.INPUT_FLUSHED: lambda tile, _, value: _clear_flushed(tile.inputs, value),
    names.TORN_DOWN: _write_torn_down,
    names.STREAM_OUT: _write_stream_out,
    names.TIMESTAMP: _write_timestamp,
    names.TIMER_CONTROL: lambda tile, _, value: tile.stopwatch.set_control(value),
    names.FILTER: lambda tile, number, value: tile.filters.configure(number, value),
    names.ROUTES: _reroute(Routes.set_word),
    names.SWITCHES: _reroute(Routes.set_switch),
    names.SWITCH_TX: _reroute(Routes.set_switch_sets),
    names.MESSAGES: lambda tile, _, value: tile.router.carry_messages(bool(value & 1)),
}
