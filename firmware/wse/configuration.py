"""The `.config` section: the loader's register writes, and the directives that add them."""

import struct
from collections.abc import Callable
from functools import partial

from waferlab.firmware.errors import InputError
from waferlab.firmware.riscv.diagnostics import Span
from waferlab.firmware.riscv.expressions import Expression
from waferlab.firmware.riscv.image import Image
from waferlab.firmware.riscv.lexer import Statement
from waferlab.firmware.riscv.sections import Region
from waferlab.firmware.riscv.unit import Directive, Unit
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import ROUTE
from waferlab.firmware.wse.registers import (
    BLOCKED,
    INPUT_QUEUE,
    QUEUE_BINDING,
    ROUTES,
    TASK,
    TASK_ENTRY,
    TASKS,
    Register,
)

SECTION = ".config"
_WRITE = struct.Struct("<HH")


def register_writes(image: Image) -> dict[int, int]:
    """What the loader writes, by register address. The last write to an address stands."""
    data = image.notes.get(SECTION, b"")
    if len(data) % _WRITE.size:
        raise InputError(
            f"{SECTION} must hold (address, value) pairs of halfwords, but has {len(data)} bytes"
        )
    return dict(_WRITE.iter_unpack(data))


class Configuration:
    """The directives, for one assembly. Operands are read last, so they may be defined later."""

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        self._blocked = 0
        self._settings: dict[int, tuple[int, Span]] = {}

    def directives(self) -> dict[str, Directive]:
        return {
            ".task": partial(_append, count=2, write=self._local_task),
            ".data_task": partial(_append, count=2, write=self._data_task),
            ".input_queue": partial(_append, count=2, write=self._input_queue),
            ".route": partial(_append, count=3, write=self._route),
            ".blocked": partial(_append, count=1, write=self._block),
        }

    def _color(self, expression: Expression) -> int:
        color, last = expression.value(), self._arch.program_colors - 1
        if not 0 <= color <= last:
            problem = "belongs to the host" if 0 <= color < self._arch.colors else "does not exist"
            raise expression.span.error(f"color {color} {problem}; programs have 0 to {last}")
        return color

    def _set(self, register: Register, index: int, value: int, span: Span) -> tuple[int, int]:
        """Two directives that disagree about a register are a mistake, whichever was meant."""
        first, where = self._settings.setdefault(register.at(index), (value, span))
        if first != value:
            raise span.error(f"{register.name}[{index}] is already set otherwise, at {where.line}")
        return register.at(index), value

    def _local_task(self, unit: Unit, task: Expression, entry: Expression) -> tuple[int, int]:
        return self._set(TASK, _task_id(task), _task_entry(unit, entry, data=0), task.span)

    def _data_task(self, unit: Unit, color: Expression, entry: Expression) -> tuple[int, int]:
        return self._set(TASK, self._color(color), _task_entry(unit, entry, data=1), color.span)

    def _input_queue(self, _: Unit, queue: Expression, color: Expression) -> tuple[int, int]:
        index = queue.within(0, len(self._arch.input_queues) - 1, "an input queue")
        binding = QUEUE_BINDING.pack(color=self._color(color), bound=1)
        return self._set(INPUT_QUEUE, index, binding, queue.span)

    def _route(self, _: Unit, color: Expression, rx: Expression, tx: Expression) -> tuple[int, int]:
        index = self._color(color)
        masks = {
            name: mask.within(0, (1 << ROUTE.widths[name]) - 1, "a set of directions")
            for name, mask in (("rx", rx), ("tx", tx))
        }
        return self._set(ROUTES, index, ROUTE.pack(**masks), color.span)

    def _block(self, _: Unit, task: Expression) -> tuple[int, int]:
        number = _task_id(task)
        self._blocked |= 1 << number
        half = number // 16
        return BLOCKED.at(half), self._blocked >> 16 * half & 0xFFFF


def _append(
    unit: Unit, statement: Statement, count: int, write: Callable[..., tuple[int, int]]
) -> None:
    operands = [unit.symbols.parse(operand) for operand in statement.operands(count, count)]
    unit.sections[SECTION].append(
        statement.head, _WRITE.size, lambda *_: _WRITE.pack(*write(unit, *operands))
    )


def _task_id(expression: Expression) -> int:
    return expression.within(0, TASKS - 1, "a task ID")


def _task_entry(unit: Unit, entry: Expression, *, data: int) -> int:
    address = entry.value()
    code_end = max(each.end for each in unit.sections.values() if each.region is Region.TEXT)
    if address % 4 or not 0 <= address < code_end:
        raise entry.span.error(
            f"a task must start at an instruction in .text, but {entry.span.quoted} is {address:#x}"
        )
    return TASK_ENTRY.pack(bound=1, data=data, word=address // 4)
