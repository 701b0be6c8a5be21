"""The `.config` section: the loader's register writes, and the directives that add them."""

import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from waferlab.firmware.diagnostics import suggestion
from waferlab.firmware.errors import InputError
from waferlab.firmware.image import Image
from waferlab.firmware.riscv.expressions import Expression
from waferlab.firmware.riscv.lexer import Statement, split_keyword
from waferlab.firmware.riscv.sections import Region
from waferlab.firmware.riscv.spans import Span
from waferlab.firmware.riscv.unit import Directive, Unit
from waferlab.firmware.wse import settings
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.features import Feature
from waferlab.firmware.wse.refusals import with_every_feature
from waferlab.firmware.wse.registers import (
    BLOCKED,
    CONTROL_TASK,
    CONTROL_TASKS,
    INPUT_QUEUE,
    NO_TASK,
    OUTPUT_QUEUE,
    QUEUE_BINDING,
    TASK,
    TASK_ENTRY,
    TASKS,
    Register,
)
from waferlab.firmware.wse.settings import SettingError, Words

SECTION = ".config"
_WRITE = struct.Struct("<HH")
_FILTER_REGISTERS = 5

Operands = Mapping[str, Expression]
Setting = tuple[int, Words]  # an index into each of the register arrays, and its words


def register_writes(image: Image) -> dict[int, int]:
    """What the loader writes, by register address. The last write to an address stands."""
    data = image.notes.get(SECTION, b"")
    if len(data) % _WRITE.size:
        raise InputError(
            f"{SECTION} must hold (address, value) pairs of halfwords, but has {len(data)} bytes"
        )
    return dict(_WRITE.iter_unpack(data))


@dataclass(frozen=True)
class _Syntax:
    """A directive's operands, and how many registers it writes."""

    setting: Callable[[Unit, Operands], Setting]
    positional: tuple[str, ...]
    keywords: tuple[str, ...] = ()
    writes: int = 1

    def read(self, statement: Statement) -> dict[str, Span]:
        count = len(self.positional)
        spans = statement.operands(count, None if self.keywords else count)
        found = dict(zip(self.positional, spans, strict=False))
        for name, span in found.items():
            if split_keyword(span)[0]:
                raise span.error(f"expected the {name} here, with no keyword")
        for span in spans[count:]:
            keyword, value = split_keyword(span)
            key = keyword.text.lower() if keyword else ""
            if key not in self.keywords:
                choices = " or ".join(f"{each}=" for each in self.keywords)
                hint = suggestion(key, self.keywords)
                raise span.error(f"expected {choices}, not {(keyword or span).quoted}{hint}")
            if key in found:
                raise span.error(f"{key} is given twice")
            found[key] = value
        return found


class Configuration:
    """The directives, for one assembly. Operands are read last, so they may be defined later."""

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        self._blocked = 0
        self._settings: dict[int, tuple[int, Span]] = {}

    def directives(self) -> dict[str, Directive]:
        switch_registers = len(settings.switch_words(with_every_feature(self._arch), {}))
        filter_options = ("kind", *settings.FILTER_OPTIONS)
        channel = "color" if self._arch.generation == 2 else "queue"
        table = {
            ".task": _Syntax(self._local_task, ("ID", "entry")),
            ".data_task": _Syntax(self._data_task, (channel, "entry")),
            ".control_task": _Syntax(self._control_task, ("ID", "entry")),
            ".input_queue": _Syntax(self._input_queue, ("queue", "color")),
            ".output_queue": _Syntax(self._output_queue, ("queue", "color")),
            ".route": _Syntax(self._route, ("color", "rx", "tx"), settings.ROUTE_OPTIONS),
            ".switch": _Syntax(self._switch, ("color",), settings.SWITCH_OPTIONS, switch_registers),
            ".filter": _Syntax(
                self._filter, ("number", "color"), filter_options, _FILTER_REGISTERS
            ),
            ".blocked": _Syntax(self._block, ("ID",)),
        }
        return {name: self._directive(syntax) for name, syntax in table.items()}

    def _directive(self, syntax: _Syntax) -> Directive:
        def append(unit: Unit, statement: Statement) -> None:
            operands = {
                # A filter's kind is a word, which stays in its span.
                key: Expression([0], span) if key == "kind" else unit.symbols.parse(span)
                for key, span in syntax.read(statement).items()
            }

            def render(*_: int) -> bytes:
                try:
                    index, words = syntax.setting(unit, operands)
                except SettingError as error:
                    raise operands[error.key].span.error(str(error)) from None
                span = operands[syntax.positional[0]].span
                return b"".join(self._set(each, index, words[each], span) for each in words)

            unit.sections[SECTION].append(statement.head, _WRITE.size * syntax.writes, render)

        return append

    def _set(self, register: Register, index: int, value: int, span: Span) -> bytes:
        """Two directives that disagree about a register are a mistake, whichever was meant."""
        first, where = self._settings.setdefault(register.at(index), (value, span))
        if first != value and register is not BLOCKED:
            raise span.error(f"{register.name}[{index}] is already set otherwise, at {where.line}")
        return _WRITE.pack(register.at(index), value)

    def _color(self, operands: Operands) -> int:
        color, last = operands["color"].value(), self._arch.program_colors - 1
        if not 0 <= color <= last:
            problem = "belongs to the host" if 0 <= color < self._arch.colors else "does not exist"
            raise SettingError("color", f"color {color} {problem}; programs have 0 to {last}")
        return color

    def _local_task(self, unit: Unit, operands: Operands) -> Setting:
        task, queues = _task_id(operands), len(self._arch.input_queues)
        if self._arch.generation == 3 and task < queues:
            raise SettingError(
                "ID",
                f"on generation 3 a local task's ID must be {queues} to {TASKS - 1}, not {task}: "
                "those below belong to the input queues",
            )
        return task, {TASK: _task_entry(unit, operands, data=0)}

    def _data_task(self, unit: Unit, operands: Operands) -> Setting:
        if self._arch.generation == 2:
            channel = self._color(operands)
        else:
            what = "on generation 3 a data task is bound to an input queue, which"
            channel = operands["queue"].within(0, len(self._arch.input_queues) - 1, what)
        return channel, {TASK: _task_entry(unit, operands, data=1)}

    def _control_task(self, unit: Unit, operands: Operands) -> Setting:
        settings.require(self._arch, "ID", ".control_task", Feature.CONTROL_TASKS)
        task = operands["ID"].within(0, CONTROL_TASKS - 1, "a control task's ID")
        if task == NO_TASK:
            raise SettingError("ID", f"ID {task} means no task in a control wavelet; use another")
        return task, {CONTROL_TASK: _task_entry(unit, operands, data=0)}

    def _input_queue(self, _: Unit, operands: Operands) -> Setting:
        return self._queue(INPUT_QUEUE, "an input queue", operands)

    def _output_queue(self, _: Unit, operands: Operands) -> Setting:
        return self._queue(OUTPUT_QUEUE, "an output queue", operands)

    def _queue(self, register: Register, what: str, operands: Operands) -> Setting:
        queue = operands["queue"].within(0, register.count(self._arch) - 1, what)
        return queue, {register: QUEUE_BINDING.pack(color=self._color(operands), bound=1)}

    def _route(self, _: Unit, operands: Operands) -> Setting:
        given = _values(operands, ("rx", "tx", *settings.ROUTE_OPTIONS))
        return self._color(operands), settings.route_words(self._arch, given)

    def _switch(self, _: Unit, operands: Operands) -> Setting:
        given = _values(operands, settings.SWITCH_OPTIONS)
        return self._color(operands), settings.switch_words(self._arch, given)

    def _filter(self, _: Unit, operands: Operands) -> Setting:
        number = settings.check_filter(self._arch, operands["number"].value())
        kind = operands["kind"].span.text if "kind" in operands else "counter"
        given = _values(operands, settings.FILTER_OPTIONS)
        return number, settings.filter_words(self._color(operands), kind, given)

    def _block(self, _: Unit, operands: Operands) -> Setting:
        task = _task_id(operands)
        self._blocked |= 1 << task
        half = task // 16
        return half, {BLOCKED: self._blocked >> 16 * half & 0xFFFF}


def _values(operands: Operands, keys: tuple[str, ...]) -> dict[str, int]:
    return {key: each.value() for key, each in operands.items() if key in keys}


def _task_id(operands: Operands) -> int:
    return operands["ID"].within(0, TASKS - 1, "a task ID")


def _task_entry(unit: Unit, operands: Operands, *, data: int) -> int:
    entry = operands["entry"]
    address = entry.value()
    code_end = max(each.end for each in unit.sections.values() if each.region is Region.TEXT)
    if address % 4 or not 0 <= address < code_end:
        raise entry.span.error(
            f"a task must start at an instruction in .text, but {entry.span.quoted} is {address:#x}"
        )
    return TASK_ENTRY.pack(bound=1, data=data, word=address // 4)
