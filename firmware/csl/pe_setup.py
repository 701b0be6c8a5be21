"""What a PE's comptime blocks decide: its tasks, queues, colors and exports."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from waferlab.firmware.csl.colors import ColorConfig
from waferlab.firmware.csl.source import Span
from waferlab.firmware.csl.types import INPUT_QUEUE
from waferlab.firmware.csl.values import Value, Variable
from waferlab.firmware.wse.registers import LENGTH_MODE


class Binding(NamedTuple):
    function: Value
    span: Span
    takes_data: bool = False


class Export(NamedTuple):
    variable: Variable  # which may hold a function
    span: Span


class Queue(NamedTuple):
    color: int | None
    priority: int
    table: int  # its `ctrl_table_id`
    span: Span


class ControlTable(NamedTuple):
    stride: int  # the entries from one queue's table to the next
    span: Span


@dataclass
class Setup:
    tasks: dict[int, Binding] = field(default_factory=dict)
    named_control_tasks: dict[int, Binding] = field(default_factory=dict)
    alternates: dict[int, Binding] = field(default_factory=dict)  # of rotations, by input queue
    control_table: ControlTable | None = None
    teardown_handlers: dict[int, Binding] = field(default_factory=dict)  # by color
    flush_handlers: dict[Value, Binding] = field(default_factory=dict)  # by queue
    blocked: dict[int, bool] = field(default_factory=dict)  # the IDs that the program names
    registers: dict[int, int] = field(default_factory=lambda: {LENGTH_MODE.address: 1})
    queues: dict[Value, Queue] = field(default_factory=dict)
    rebinds_queues: bool = False  # whether it may change their colors at run time
    colors: dict[int, tuple[ColorConfig, Span]] = field(default_factory=dict)
    filters: list[int] = field(default_factory=list)  # each one's color
    streams_in: set[int] = field(default_factory=set)
    streams_out: set[int] = field(default_factory=set)
    exports: dict[str, Export] = field(default_factory=dict)
    # What only instructions can do, and so is done before any task. Each is given a Frame.
    startup: list[tuple[Span, Callable[[Any], object]]] = field(default_factory=list)

    def input_queue(self, number: int) -> Queue | None:
        return self.queues.get(Value(INPUT_QUEUE, number))

    def control_base(self, number: int) -> int:
        """The entry of the table of control tasks that is an input queue's task 0."""
        queue = self.input_queue(number)
        return queue.table * self.control_table.stride if queue and self.control_table else 0

    @property
    def handlers(self) -> list[Binding]:
        """What the teardown task calls."""
        return [*self.teardown_handlers.values(), *self.flush_handlers.values()]

    @property
    def control_tasks(self) -> dict[int, Binding]:
        alternates = {self.control_base(queue): each for queue, each in self.alternates.items()}
        return alternates | self.named_control_tasks
