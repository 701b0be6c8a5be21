"""What each memory-mapped register reads as, and what writing it does."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from waferlab.cosim.wse.model.operands import FabricIn, FabricOut
from waferlab.cosim.wse.model.tasks import ALL_TASKS
from waferlab.cosim.wse.model.threads import Thread
from waferlab.firmware.wse import registers as names
from waferlab.firmware.wse.fabric import NO_COLOR
from waferlab.firmware.wse.registers import STATUS_FLAGS, THREAD_CHANNELS, Register

if TYPE_CHECKING:
    from waferlab.cosim.wse.model.tile import Tile

Reader = Callable[["Tile", int], int]  # (tile, index in the array) -> value
Writer = Callable[["Tile", int, int], None]


def _half(value: int, index: int) -> int:
    return value >> 16 * index & 0xFFFF


def _with_half(value: int, index: int, half: int) -> int:
    return value & ~(0xFFFF << 16 * index) | half << 16 * index


def _of_thread(read: Callable[[Thread], int]) -> Reader:
    return lambda tile, number: (
        read(tile.threads.live[number]) if number in tile.threads.live else 0
    )


def _colors(thread: Thread) -> int:
    operands = {name: getattr(thread.computation, name) for name in THREAD_CHANNELS.fields}
    return THREAD_CHANNELS.pack(
        **{
            name: operand.color if isinstance(operand, FabricIn | FabricOut) else NO_COLOR
            for name, operand in operands.items()
        }
    )


def _status(tile: Tile, _: int) -> int:
    return STATUS_FLAGS.pack(busy=tile.tasks.busy, running=tile.tasks.running, halted=tile.halted)


def _write_code_end(tile: Tile, _: int, value: int) -> None:
    tile.memory.code_end = value


def _write_stack_limit(tile: Tile, _: int, value: int) -> None:
    tile.bus.stack_limit = value


def _write_blocked(tile: Tile, index: int, value: int) -> None:
    tile.tasks.blocked = _with_half(tile.tasks.blocked, index, value) & ALL_TASKS


def _write_stream_out(tile: Tile, index: int, value: int) -> None:
    colors = _with_half(tile.router.stream_out, index, value)
    tile.router.stream_out = colors & (1 << tile.arch.program_colors) - 1


READERS: dict[Register, Reader] = {
    names.TASK: lambda tile, task: tile.tasks.table[task],
    names.INPUT_QUEUE: lambda tile, queue: tile.inputs.bindings[queue],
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
    names.BLOCKED: lambda tile, index: _half(tile.tasks.blocked, index),
    names.ACTIVATED: lambda tile, index: _half(tile.tasks.activated, index),
    names.UNREAD: lambda tile, index: _half(tile.inputs.unread, index),
    names.STREAM_OUT: lambda tile, index: _half(tile.router.stream_out, index),
    names.CYCLE: lambda tile, index: _half(tile.clock(), index),
    names.THREAD_PC: _of_thread(lambda thread: thread.pc),
    names.THREAD_LEFT: _of_thread(lambda thread: thread.left),
    names.THREAD_COLORS: _of_thread(_colors),
    names.ROUTES: lambda tile, color: tile.router.routes[color],
}

WRITERS: dict[Register, Writer] = {
    names.TASK: lambda tile, task, value: tile.tasks.bind(task, value),
    names.INPUT_QUEUE: lambda tile, queue, value: tile.inputs.bind(queue, value),
    names.CODE_END: _write_code_end,
    names.STACK_LIMIT: _write_stack_limit,
    names.LAUNCH: lambda tile, _, value: tile.tasks.launch(value),
    names.BLOCKED: _write_blocked,
    names.STREAM_OUT: _write_stream_out,
    names.ROUTES: lambda tile, color, value: tile.router.set_route(color, value),
}
