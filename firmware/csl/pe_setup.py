"""What a PE's comptime blocks decide: its tasks, queues, colors and exports."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from waferlab.firmware.csl.colors import ColorConfig
from waferlab.firmware.csl.source import Span
from waferlab.firmware.csl.values import Value, Variable


class Binding(NamedTuple):
    function: Value
    span: Span
    takes_data: bool = False


class Export(NamedTuple):
    variable: Variable  # which may hold a function
    span: Span


@dataclass
class Setup:
    tasks: dict[int, Binding] = field(default_factory=dict)
    control_tasks: dict[int, Binding] = field(default_factory=dict)
    teardown_handlers: dict[int, Binding] = field(default_factory=dict)  # by color
    flush_handlers: dict[int, Binding] = field(default_factory=dict)  # by output queue
    blocked: dict[int, bool] = field(default_factory=dict)  # the IDs that the program names
    registers: dict[int, int] = field(default_factory=dict)  # by address
    queue_priorities: dict[int, int] = field(default_factory=dict)  # by input queue
    rebinds_queues: bool = False  # whether it may change their colors at run time
    colors: dict[int, tuple[ColorConfig, Span]] = field(default_factory=dict)
    filters: list[int] = field(default_factory=list)  # each one's color
    streams_in: set[int] = field(default_factory=set)
    streams_out: set[int] = field(default_factory=set)
    exports: dict[str, Export] = field(default_factory=dict)
    # What only instructions can do, and so is done before any task. Each is given a Frame.
    startup: list[tuple[Span, Callable[[Any], object]]] = field(default_factory=list)
