"""What the host can find out about a worker, on any back end."""

from dataclasses import dataclass
from typing import NamedTuple

from waferlab.firmware.tensix.cores import Core
from waferlab.firmware.tensix.faults import Fault
from waferlab.firmware.tensix.trace import Blocked


class CoreState(NamedTuple):
    """`pc` is where it is, or where it stopped. The operands hold only while it is `waiting`."""

    running: bool
    pc: int
    waiting: str | None = None  # the name of an instruction of the extension
    rs1: int = 0
    rs2: int = 0


class Head(NamedTuple):
    """The oldest command of a queue, and the instruction that issued it."""

    command: int
    pc: int
    blocked: Blocked


class Use(NamedTuple):
    core: Core
    pc: int


class BufferState(NamedTuple):
    filled: int  # pages that a consumer may wait for
    used: int  # pages that a producer cannot have
    pushed: int  # in this launch, modulo 2 ** 16
    producers: frozenset[Core]  # those that have pushed
    consumers: frozenset[Core]  # those that have popped
    last_push: Use | None
    last_pop: Use | None


class Halt(NamedTuple):
    cause: Fault
    core: Core
    pc: int
    detail: int
    other_pc: int  # of the transfer, for the faults that concern an earlier one
    cycle: int | None  # since the launch began


@dataclass(frozen=True)
class WorkerState:
    cores: dict[Core, CoreState]
    heads: dict[Core, Head]  # of the queues that are not empty
    buffers: dict[int, BufferState]  # those that have been pushed to in this launch
    pending: dict[Core, int]  # for each data core, in the bits of `noc.barrier`
    halt: Halt | None

    @property
    def awaiting_host(self) -> list[Core]:
        return [core for core, state in self.cores.items() if state.waiting == "host"]
