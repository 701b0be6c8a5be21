"""The model's worker, changed so that it leaves to the RTL whatever depends on timing."""

from typing import NamedTuple, cast

from waferlab.cosim.tensix.model.buffers import Buffers
from waferlab.cosim.tensix.model.core import Surroundings, WorkerCore
from waferlab.cosim.tensix.model.endpoints import Send
from waferlab.cosim.tensix.model.transfers import Request
from waferlab.cosim.tensix.model.worker import Worker
from waferlab.cosim.tensix.state import Halt
from waferlab.firmware.tensix.cores import PENDING_BITS, Core, Pending
from waferlab.firmware.tensix.flits import Transfer
from waferlab.firmware.tensix.floorplan import Floorplan, Place

_MAKES_PENDING = {
    Transfer.READ: Pending.READS,
    Transfer.WRITE: Pending.UNSENT | Pending.ACKS,
    Transfer.PUT: Pending.ACKS,
    Transfer.ADD: Pending.ATOMICS,
}


class Access(NamedTuple):
    address: int
    stored: bytes | None = None


class Poll(NamedTuple):
    holds: bool
    barrier: int


class FollowingCore(WorkerCore):
    """It notes what an instruction does in `access`, `polled` and `request`."""

    def __init__(self, worker: Surroundings, role: Core) -> None:
        super().__init__(worker, role)
        self.access: Access | None = None
        self.polled: Poll | None = None
        self.request: Request | None = None  # starts at the end of the cycle
        self.reading: int | None = None  # the word of L1 that the RTL read for this instruction
        # The model counts a response as it arrives, and the RTL may be slower. It may therefore
        # take for pending whatever no barrier has seen finished.
        self.unproven = self.lagging = 0

    def pending(self) -> int:
        return super().pending() | self.lagging

    def load(self, address: int, size: int) -> int:
        self.access = Access(address)
        return super().load(address, size)

    def store(self, address: int, size: int, value: int) -> None:
        self.access = Access(address, value.to_bytes(size, "little"))
        super().store(address, size, value)

    def read_l1(self, address: int, size: int) -> int:
        self.access = Access(address)
        if self.reading is None:
            return super().read_l1(address, size)
        return self.reading >> 8 * (address % 4) & (1 << 8 * size) - 1

    def poll(self, holds: bool, barrier: int = 0) -> bool:
        self.polled = Poll(holds, barrier)
        return holds

    def pass_barrier(self, barrier: int) -> None:
        self.unproven &= ~barrier
        super().pass_barrier(barrier)

    def start_transfer(self, request: Request) -> None:
        self.unproven |= _MAKES_PENDING[request.transfer].value << PENDING_BITS * request.route.noc
        self.request = request


class ClockedBuffers(Buffers):
    """The counts change at the end of a cycle, since its decisions rest on those at its start."""

    def __init__(self) -> None:
        super().__init__()
        self.changes: list[tuple[int, int, int]] = []

    def change(self, buffer: int, *, filled: int = 0, used: int = 0) -> None:
        self.changes.append((buffer, filled, used))

    def commit(self) -> None:
        for buffer, filled, used in self.changes:
            super().change(buffer, filled=filled, used=used)
        self.changes.clear()


class FollowingWorker(Worker):
    """It does not halt of itself. `spoilt` has the faults that this cycle's writes call for."""

    core_type = FollowingCore
    buffers_type = ClockedBuffers
    buffers: ClockedBuffers

    def __init__(self, floorplan: Floorplan, place: Place, send: Send) -> None:
        super().__init__(floorplan, place, send)
        self.followers = cast(list[FollowingCore], self.cores)
        self.spoilt: list[Halt] = []

    def fail(self, halt: Halt) -> None:
        self.spoilt.append(halt)

    def end_cycle(self) -> None:
        if self.buffers.changes:
            self.buffers.commit()
        for core in self.followers[:2]:
            if core.request:
                self.interfaces[core.request.route.noc].start(core.request)
                core.request = None
