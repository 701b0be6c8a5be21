"""A worker: five cores, a compute engine and two interfaces round L1."""

from collections import Counter
from collections.abc import Iterable

from waferlab.cosim.riscv.core import Trapped
from waferlab.cosim.tensix.model.buffers import Buffers
from waferlab.cosim.tensix.model.compute import Compute
from waferlab.cosim.tensix.model.core import WorkerCore
from waferlab.cosim.tensix.model.endpoints import Interface, Send
from waferlab.cosim.tensix.model.history import History, TransferFault
from waferlab.cosim.tensix.model.memory import zeros
from waferlab.cosim.tensix.model.transfers import Aimer
from waferlab.cosim.tensix.state import Halt, Head, Use, WorkerState
from waferlab.firmware.tensix.cores import DATA_CORES, Core
from waferlab.firmware.tensix.faults import Fault
from waferlab.firmware.tensix.floorplan import NOCS, Floorplan, Place
from waferlab.firmware.tensix.trace import Blocked


class Worker:
    """Whoever runs it decides which part moves next, and keeps `cycle`."""

    core_type = WorkerCore
    buffers_type = Buffers

    def __init__(self, floorplan: Floorplan, place: Place, send: Send) -> None:
        self.arch, self.place = floorplan.arch, place
        self.l1 = zeros(self.arch.l1_bytes)
        self.aimer = Aimer(floorplan, place)
        self.interfaces = [Interface(place, self.l1, self.write_l1, send) for _ in range(NOCS)]
        self.cores = [self.core_type(self, role) for role in Core]
        self.halt: Halt | None = None
        self.events: Counter[str] = Counter()  # since reset
        self._clear()

    def start(self, roles: Iterable[Core]) -> None:
        self._clear()
        for role in roles:
            self.cores[role].cpu.start(0)

    @property
    def is_running(self) -> bool:
        return not all(core.cpu.idle for core in self.cores)

    def write_l1(self, address: int, data: bytes, store: Use | None = None) -> None:
        """`store` is the instruction, if a core makes the write."""
        end = address + len(data)
        self.l1[address:end] = data
        for interface in self.interfaces:
            for core, stream in interface.unsent.items():
                if address < stream.end and stream.source < end:
                    culprit = store or Use(Core(core), stream.first.pc)
                    self.fail(Halt(Fault.SOURCE_CHANGED, *culprit, address, stream.first.pc, None))

    def fail(self, halt: Halt) -> None:
        self.halt = self.halt or halt

    def state(self) -> WorkerState:
        compute = self.compute
        return WorkerState(
            cores={core.role: core.state() for core in self.cores},
            heads={
                role: Head(queue[0].word, queue[0].pc, [*compute.obstacles(role), Blocked.NO][0])
                for role, queue in compute.queues.items()
                if queue
            },
            buffers=self.buffers.states(),
            pending={role: self.cores[role].pending() for role in DATA_CORES},
            halt=self.halt,
        )

    def _clear(self) -> None:
        self.cycle = 0
        self.buffers = self.buffers_type()
        self.compute = Compute(self.arch, self.l1, self.write_l1, self.buffers, self.events)
        for core in self.cores:
            core.history = History()


def halt_for(core: WorkerCore, trap: Trapped) -> Halt:
    other_pc = trap.other_pc if isinstance(trap, TransferFault) else 0
    return Halt(Fault(trap.cause), core.role, core.cpu.pc, trap.detail, other_pc, None)
