"""What the host can find out about a core, on any back end."""

from dataclasses import dataclass
from typing import NamedTuple

from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.trace import Wait


class Halt(NamedTuple):
    cause: Fault
    pc: int
    detail: int
    other_pc: int  # of the transfer, for DMA_IN_FLIGHT


@dataclass(frozen=True)
class CoreState:
    """`pc` is its next instruction, or the `stop` at which it ended. A halted core is running."""

    running: bool
    pc: int
    wait: Wait
    registers: tuple[int, ...]  # the integer ones
    halt: Halt | None = None
    # The rest are a CPE's. Each pair is for the row and for the column.
    unsent: tuple[int, int] = (0, 0)  # messages in its send queues
    unread: tuple[int, int] = (0, 0)  # messages in its receive queues
    transfers: int = 0  # in flight
