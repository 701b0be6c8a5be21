"""What a data structure register holds."""

from dataclasses import dataclass, field
from typing import NamedTuple

from waferlab.firmware.wse.instructions import LOOPS, Descriptor, Priority


class Loop(NamedTuple):
    turns_at: int = 0  # its count
    step: int = 0


class Ring(NamedTuple):
    start: int
    end: int


class Options(NamedTuple):
    """What `dsr.options` says."""

    save: int = 0
    step: int = 0
    indexed: int = 0
    control: int = 0
    advance: int = 0
    wavelets: int = 0
    zero: int = 0


class Settings(NamedTuple):
    """What `t.async` says."""

    thread: int
    activate: int
    unblock: int
    on_control: int
    control_task: int
    keep_control: int
    priority: int = Priority.DEFAULT


@dataclass(slots=True)
class Dsr:
    kind: Descriptor = Descriptor.EMPTY
    base: int = 0
    extent: int = 0
    stride: int = 1
    loops: list[Loop] = field(default_factory=lambda: [Loop()] * len(LOOPS))
    to_count: list[int] = field(default_factory=lambda: [0] * len(LOOPS))  # until each turns
    ring: Ring | None = None
    options: Options = field(default_factory=Options)
    settings: Settings | None = None

    @property
    def is_written_back(self) -> bool:
        return bool(self.options.step or (self.options.save and self.kind is Descriptor.MEMORY))
