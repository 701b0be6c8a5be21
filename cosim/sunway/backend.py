"""What runs a chip: the model, or the RTL on the tiled engine or under cocotb."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

from waferlab.cosim.sunway.state import CoreState
from waferlab.firmware.sunway.floorplan import Core


class Memory(NamedTuple):
    """Each takes the addresses that a core uses for it.

    `code` is that of every core of the group, and the same addresses of its DRAM too.
    """

    kind: Literal["main", "code", "ldm"]
    group: int
    cpe: int = 0


class Progress(NamedTuple):
    cycles: int  # of this call, up to the last in which anything was awake. A model counts steps
    asleep: bool  # nothing will change until the host acts
    callers: Sequence[Core]  # those that began to wait in an `ecall` in the last cycle
    halted: Sequence[Core]  # those that halted in it


class Traces(NamedTuple):
    """The trace words of one cycle. A part that is asleep is left out."""

    cycle: int  # as the register `cycle` has it
    cores: Mapping[Core, int]  # in the layout CPE or MPE
    controllers: Mapping[int, int]  # by group


Observer = Callable[[Traces], object]

# Multiply-adds count the elements of floating-point sums, products and fused operations. The
# accesses are those of the LDMs. A hop is a word on a row, column or memory bus.
EVENTS = ("instructions", "multiply_adds", "sram_accesses", "hops", "dram_bytes")


class Backend(Protocol):
    """Only `run` and `skip` take time. Memories and registers start as zeros."""

    timed: bool

    @property
    def cycle(self) -> int:
        """What the register `cycle` reads in the next cycle. It starts at 0."""

    def poke(self, memories: Sequence[Memory], address: int, data: bytes) -> None:
        """Write the same bytes to each. A core that caches them, or is parked, sees that."""

    def peek(self, memory: Memory, address: int, size: int) -> bytes: ...

    def start(self, group: int, pc: int, a0: int, a1: int) -> None:
        """Start that MPE, which is not running, in the first cycle of the next `run`."""

    def resume(self, core: Core, a0: int) -> None:
        """End its `ecall` with that result, in the next `run`."""

    def run(self, cycles: int) -> Progress:
        """Go on for that long, or until the chip is asleep, or until a core calls or halts."""

    def skip(self, cycles: int) -> None:
        """Let time pass while the chip is asleep."""

    def arguments(self, core: Core) -> Sequence[int]:
        """a0 to a7 of a core that waits in an `ecall`. It is quicker than `states`."""

    def states(self, cores: Sequence[Core]) -> dict[Core, CoreState]:
        """This changes nothing, and may be called between any two runs."""

    def events(self) -> dict[str, int | None]:
        """Each of `EVENTS` since reset, summed over the chip, or None if it is not counted."""
