"""What the host needs of whatever runs a mesh."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from waferlab.firmware.errors import InputError
from waferlab.firmware.grid import Mask
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import Direction

Words = NDArray[np.uint32]
Bytes = NDArray[np.uint8]

# Where a PE is: its latest instruction, and that of a live thread, or else NOWHERE; whether its
# core, scheduler or tensor engine is at work in this cycle; and whether its launch goes on.
POSITION = np.dtype([(name, "u2") for name in ("pc", "thread_pc", "working", "busy")])
NOWHERE = 0xFFFF
# A write to a byte that has a watchpoint.
WATCHPOINT_HIT = np.dtype([(name, "u2") for name in ("x", "y", "pc", "address")])


class Edge(NamedTuple):
    """The link on one side of a PE that has no neighbour there."""

    x: int
    y: int
    side: Direction


@dataclass(frozen=True)
class Until:
    """Reasons for `Backend.run` to return early. Any one that holds is enough."""

    finished: bool = False  # no PE is busy with a launch
    sent: bool = False  # everything given to `send` has entered the mesh
    received: int | None = None  # this many wavelets have left the mesh during the call
    fault: bool = True  # a PE has halted

    def met(self, busy: bool, fault: bool, unsent: int, received: int) -> bool:
        return (
            (self.fault and fault)
            or (self.finished and not busy)
            or (self.sent and not unsent)
            or (self.received is not None and received >= self.received)
        )


@dataclass(frozen=True)
class Status:
    """The mesh after `Backend.run`. The model has no clock, and counts rounds for cycles."""

    cycle: int
    asleep: bool  # nothing can change until the host does something new
    busy: bool
    fault: bool
    unsent: int  # wavelets that wait at the edges
    busy_cycles: int  # cycles so far with `hold` low and a PE busy
    checked: int  # values so far compared in lockstep


class Backend(Protocol):
    """A mesh just out of reset, seen from its edges. Time passes only inside `run`.

    The methods are coroutines so that the same host logic serves a cocotb test, where they wait
    for the simulator, and the blocking `Device`, where they never suspend.
    """

    timed: bool  # whether cycles are the RTL's

    async def send(self, edge: Edge, color: int, words: Words) -> None:
        """Queue data wavelets. Each color of each edge keeps its order and waits on its own."""

    async def take(self) -> dict[tuple[Edge, int], Words]:
        """The payloads that have left the mesh since the last call, by edge and color."""

    async def hold(self, held: bool) -> None:
        """Drive `hold`, which keeps every PE from starting a task. It is low after reset."""

    async def run(self, cycles: int, until: Until) -> Status:
        """Run for at most `cycles`: fewer if the mesh falls asleep or `until` is met."""

    async def poke(self, x: int, y: int, address: int, data: Bytes) -> None:
        """The backdoor: write data[row, column, :] to the PEs from (x, y). The mesh is asleep."""

    async def peek(self, x: int, y: int, address: int, shape: tuple[int, int, int]) -> Bytes:
        """The backdoor: read (rows, columns, bytes) from the PEs from (x, y), likewise."""


def check_rectangle(
    arch: Arch, size: tuple[int, int], x: int, y: int, address: int, shape: tuple[int, ...]
) -> None:
    """Refuse a backdoor copy that leaves a mesh of `size`, or the SRAM."""
    (width, height), (rows, columns, length) = size, shape
    if not (0 <= x <= width - columns and 0 <= y <= height - rows):
        raise InputError(f"{columns}x{rows} PEs from ({x}, {y}) do not fit a {width}x{height} mesh")
    if not 0 <= address <= arch.sram_bytes - length:
        raise InputError(f"{length} bytes from {address:#x} do not lie within the SRAM")


@runtime_checkable
class RegisterBackdoor(Protocol):
    """A back end that can give a PE's host port commands directly, not along its row.

    It may be used if it `has_register_backdoor`, while the mesh is asleep and held.
    """

    @property
    def has_register_backdoor(self) -> bool: ...

    async def boot(self, kinds: NDArray[np.intp], commands: list[Words]) -> None:
        """Give commands[kinds[y, x]] to each PE, all just reset. One may act for its kind."""

    async def ask(self, mask: Mask, commands: Words, count: int) -> NDArray[np.uint16]:
        """Give those PEs the commands, and return their replies as [PE in reading order, count]."""


@runtime_checkable
class HostClocked(Protocol):
    """A back end whose cycles pass only at the host's word, so that the host's own can count."""

    async def idle(self, cycles: int) -> None:
        """Let that many cycles pass. The mesh is asleep."""

    async def waiting(self, side: Direction, color: int) -> NDArray[np.int64]:
        """For each edge along a side of the mesh, the wavelets of that color that wait there."""

    async def set_backpressure(self, side: Direction, color: int, full: Mask) -> None:
        """From now on, just the `full` edges along that side have no room for that color."""


@runtime_checkable
class TimeSliced(Protocol):
    """A back end whose `run` returns by itself after a bounded amount of work."""

    evaluated: int  # tile-cycles so far


@runtime_checkable
class MeshMonitor(Protocol):
    """A back end that can see what its programs do, without disturbing them."""

    async def positions(self) -> NDArray[Any]:
        """Each PE's `POSITION`, as [y, x]. It may be asked even after a call was interrupted."""

    async def set_watchpoints(self, mask: Mask, addresses: NDArray[np.intp]) -> None:
        """Note a hit whenever the program of one of those PEs writes one of those bytes."""

    async def watchpoint_hits(self) -> NDArray[Any]:
        """Each `WATCHPOINT_HIT` since the last call, and perhaps earlier ones again."""


@runtime_checkable
class FindsRepeats(Protocol):
    """A back end that can tell when the whole mesh has come back to an earlier state."""

    def seek_repeat(self, cycles: int) -> None:
        """Look for a period of at most `cycles`, during the next three times as many."""

    def repeats(self) -> bool:
        """Whether that found one, in which no PE read a counter and no wavelet came or went."""


@runtime_checkable
class Rewinds(Protocol):
    """A back end that can go back, or forward, to a state that it has saved."""

    def save(self) -> object: ...

    def restore(self, saved: Any) -> None: ...


@runtime_checkable
class HasSignals(Protocol):
    """A back end that simulates the RTL."""

    async def signal(self, path: str) -> int:
        """A signal's value in the current cycle, by its dotted path from the top."""


class HasModel(Protocol):
    """The model, or a back end in lockstep with it."""

    async def on_model(self, action: Callable[[Any], Any]) -> Any:
        """Call a function on the model's `Mesh`, which may be in another process."""
