"""What runs a chip: the model, or the RTL on the tiled engine or under cocotb."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

from waferlab.cosim.tensix.state import WorkerState
from waferlab.firmware.grid import PE
from waferlab.firmware.tensix.cores import Core
from waferlab.firmware.tensix.floorplan import Place


class Memory(NamedTuple):
    """A worker's L1, a core's code or RAM, or a channel of DRAM. Each starts at address 0."""

    kind: Literal["l1", "code", "ram", "dram"]
    owner: PE | int  # a worker, or the number of a DRAM bank
    core: Core | None = None


class Progress(NamedTuple):
    cycles: int  # of this call, up to the last in which anything was awake. A model counts steps
    asleep: bool  # nothing will change until the host acts
    running: bool  # some core has not stopped
    halted: bool  # some worker has a fault


class Traces(NamedTuple):
    """The trace words of one cycle. A part that is asleep is left out."""

    cycle: int  # counted from reset, without those that the host takes for itself
    workers: Mapping[PE, int]
    dram: Mapping[int, int]  # by group
    routers: Mapping[tuple[Place, int], int]  # by place and NoC


Observer = Callable[[Traces], object]

EVENTS = ("instructions", "commands", "multiply_adds", "sram_accesses", "hops")


class Backend(Protocol):
    """Only `run` takes time. Memories start as zeros, and keep their contents between launches."""

    timed: bool

    def poke(self, memories: Sequence[Memory], address: int, data: bytes) -> None:
        """Write the same bytes to each."""

    def peek(self, memory: Memory, address: int, size: int) -> bytes: ...

    def start(self, cores: Mapping[PE, Sequence[Core]]) -> None:
        """Begin a launch in the first cycle of the next `run`. The last must have ended cleanly."""

    def resume(self, cores: Mapping[PE, Sequence[Core]]) -> None:
        """Let those, which wait in `host`, go on in the next `run`."""

    def run(self, cycles: int) -> Progress:
        """Go on for at most that long, or until the chip is asleep."""

    def states(self, workers: Sequence[PE]) -> dict[PE, WorkerState]:
        """This changes nothing, and may be called between any two runs."""

    def events(self) -> dict[str, int | None]:
        """Each of `EVENTS` since reset, summed over the chip, or None if it is not counted."""

    def link_flits(self) -> dict[tuple[Place, int, int], int]:
        """The flits that have left each router on each NoC and leg, since reset."""
