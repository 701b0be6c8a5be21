"""What each memory-mapped register reads as, and what writing it does."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from waferlab.cosim.wse.model.fabric_operands import FabricIn, FabricOut
from waferlab.cosim.wse.model.fifos import InFifo
from waferlab.cosim.wse.model.routes import Routes
from waferlab.cosim.wse.model.tasks import ALL_TASKS
from waferlab.cosim.wse.model.thread import Thread
from waferlab.firmware.wse import registers as names
from waferlab.firmware.wse.fabric import NO_COLOR
from waferlab.firmware.wse.registers import (
    STATUS_FLAGS,
    THREAD_CHANNELS,
    THREAD_PLACES,
    Event,
    Register,
)

if TYPE_CHECKING:
    from waferlab.cosim.wse.model.tile import Tile

Reader = Callable[["Tile", int], int]  # (tile, index in the array) -> value
Writer = Callable[["Tile", int, int], None]
_Array = Callable[["Tile"], list[int]]

UNTIMED_EVENTS = Event.INSTRUCTIONS, Event.MULTIPLY_ADDS, Event.HOPS


def _half(value: int, index: int) -> int:
    return value >> 16 * index & 0xFFFF


def _with_half(value: int, index: int, half: int) -> int:
    return value & ~(0xFFFF << 16 * index) | half << 16 * index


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
    return THREAD_PLACES.pack(**fields)


def _held(tile: Tile, index: int) -> int:
    colors = tile.router.occupied
    for wavelets in tile.ramp_sources():
        colors |= 1 << wavelets[0].color
    return _half(colors & (1 << tile.arch.program_colors) - 1, index)


def _status(tile: Tile, _: int) -> int:
    return STATUS_FLAGS.pack(busy=tile.tasks.busy, running=tile.tasks.running, halted=tile.halted)


def _cycle(tile: Tile, index: int) -> int:
    if index == 0:
        tile.latched_cycle = tile.clock()
    return _half(tile.latched_cycle, index)


def _events(tile: Tile, index: int) -> int:
    counts = dict(zip(UNTIMED_EVENTS, tile.event_counts(), strict=True))
    return _half(counts.get(Event(index // 2), 0), index % 2)


def _write_random(tile: Tile, index: int, value: int) -> None:
    tile.random = _with_half(tile.random, index, value)


def _write_float_mode(tile: Tile, _: int, value: int) -> None:
    tile.float_mode = value & 1


def _write_flush(tile: Tile, _: int, value: int) -> None:
    tile.outputs.flushing |= value & (1 << len(tile.outputs.queues)) - 1


def _write_flushed(tile: Tile, _: int, value: int) -> None:
    tile.outputs.flushed &= ~value


def _write_torn_down(tile: Tile, index: int, value: int) -> None:
    tile.router.torn_down &= ~(value << 16 * index)


def _reroute(write: Callable[[Routes, int, int], None]) -> Writer:
    def act(tile: Tile, color: int, value: int) -> None:
        write(tile.router.routes, color, value)
        tile.router.rerouted(color)

    return act


def _write_code_end(tile: Tile, _: int, value: int) -> None:
    tile.memory.code_end = value


def _write_stack_limit(tile: Tile, _: int, value: int) -> None:
    tile.bus.stack_limit = value


def _write_blocked(tile: Tile, index: int, value: int) -> None:
    tile.tasks.blocked = _with_half(tile.tasks.blocked, index, value) & ALL_TASKS


def _write_stream_out(tile: Tile, index: int, value: int) -> None:
    colors = _with_half(tile.router.stream_out, index, value)
    tile.router.stream_out = colors & (1 << tile.arch.program_colors) - 1


def _array_reader(array: _Array) -> Reader:
    return lambda tile, index: array(tile)[index]


def _array_writer(array: _Array) -> Writer:
    return lambda tile, index, value: array(tile).__setitem__(index, value)


# Those that keep all 16 bits, and whose writing does nothing more.
_PLAIN: dict[Register, _Array] = {
    names.CONTROL_TASK: lambda tile: tile.tasks.control_table,
    names.FILTER_COUNT: lambda tile: tile.filters.counts,
    names.FILTER_LIMIT: lambda tile: tile.filters.limits,
    names.FILTER_MAX: lambda tile: tile.filters.maxima,
    names.FILTER_RELOAD: lambda tile: tile.filters.reloads,
}

READERS: dict[Register, Reader] = {
    **{register: _array_reader(array) for register, array in _PLAIN.items()},
    names.TASK: lambda tile, task: tile.tasks.table[task],
    names.INPUT_QUEUE: lambda tile, queue: tile.inputs.bindings[queue],
    names.OUTPUT_QUEUE: lambda tile, queue: tile.outputs.bindings[queue],
    names.EVENTS: _events,
    names.RANDOM: lambda tile, index: _half(tile.random, index),
    names.UNDONE: lambda tile, index: _half(tile.threads.undone, index),
    names.STOPPED: lambda tile, _: tile.threads.stopped,
    names.FLOAT_MODE: lambda tile, _: tile.float_mode,
    names.CODE_END: lambda tile, _: tile.memory.code_end,
    names.STACK_LIMIT: lambda tile, _: tile.bus.stack_limit,
    names.LAUNCH: lambda tile, _: tile.tasks.launch_address,
    names.STATUS: _status,
    names.PC: lambda tile, _: tile.core.pc,
    names.FAULT_CAUSE: lambda tile, _: tile.fault.cause,
    names.FAULT_PC: lambda tile, _: tile.fault.pc,
    names.FAULT_DETAIL: lambda tile, _: tile.fault.detail,
    names.PE_X: lambda tile, _: tile.x,
    names.PE_Y: lambda tile, _: tile.y,
    names.THREADS_LIVE: lambda tile, _: sum(1 << number for number in tile.threads.live),
    names.FLUSH: lambda tile, _: tile.outputs.flushing,
    names.FLUSHED: lambda tile, _: tile.outputs.flushed,
    names.TORN_DOWN: lambda tile, index: _half(tile.router.torn_down, index),
    names.BLOCKED: lambda tile, index: _half(tile.tasks.blocked, index),
    names.ACTIVATED: lambda tile, index: _half(tile.tasks.activated, index),
    names.UNREAD: lambda tile, index: _half(tile.inputs.unread, index),
    names.STREAM_OUT: lambda tile, index: _half(tile.router.stream_out, index),
    names.CYCLE: _cycle,
    names.THREAD_PC: _of_thread(lambda thread: thread.pc),
    names.THREAD_LEFT: _of_thread(lambda thread: min(thread.left, 0xFFFF)),
    names.THREAD_COLORS: _of_thread(_colors),
    names.THREAD_LENGTH: _of_thread(lambda thread: min(thread.length, 0xFFFF)),
    names.THREAD_QUEUES: _of_thread(_places),
    names.HELD: _held,
    names.FILTER: lambda tile, number: tile.filters.words[number],
    names.ROUTES: lambda tile, color: tile.router.routes.words[color],
    names.SWITCHES: lambda tile, color: tile.router.routes.switches[color],
    names.SWITCH_TX: lambda tile, color: tile.router.routes.switch_sets[color],
}

WRITERS: dict[Register, Writer] = {
    **{register: _array_writer(array) for register, array in _PLAIN.items()},
    names.TASK: lambda tile, task, value: tile.tasks.bind(task, value),
    names.INPUT_QUEUE: lambda tile, queue, value: tile.inputs.bind(queue, value),
    names.OUTPUT_QUEUE: lambda tile, queue, value: tile.outputs.bind(queue, value),
    names.RANDOM: _write_random,
    names.FLOAT_MODE: _write_float_mode,
    names.CODE_END: _write_code_end,
    names.STACK_LIMIT: _write_stack_limit,
    names.LAUNCH: lambda tile, _, value: tile.tasks.launch(value),
    names.FLUSH: _write_flush,
    names.FLUSHED: _write_flushed,
    names.TORN_DOWN: _write_torn_down,
    names.BLOCKED: _write_blocked,
    names.STREAM_OUT: _write_stream_out,
    names.FILTER: lambda tile, number, value: tile.filters.configure(number, value),
    names.ROUTES: _reroute(Routes.set_word),
    names.SWITCHES: _reroute(Routes.set_switch),
    names.SWITCH_TX: _reroute(Routes.set_switch_sets),
}
