"""An MPE or a CPE in its core group. Its accesses take effect at once."""

from __future__ import annotations

from abc import abstractmethod
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from waferlab.cosim.riscv.operations import WORD_MASK
from waferlab.cosim.sunway.model.code import Code
from waferlab.cosim.sunway.model.hart import (
    A0,
    A1,
    GRANULE_BITS,
    MASK,
    ROW,
    Blocked,
    Faulting,
    Hart,
    Update,
)
from waferlab.cosim.sunway.model.memory import PAGE_BITS, Ram
from waferlab.cosim.sunway.model.transfers import Descriptor, Transfer
from waferlab.cosim.sunway.state import CoreState, Halt
from waferlab.firmware.sunway.cores import EVERYONE, Csr, Role
from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.floorplan import MPE, Floorplan
from waferlab.firmware.sunway.memory_map import (
    CODE_BASE,
    LDM_BASE,
    MAIN_BASE,
    MEMORY_BITS,
    REMOTE_BASE,
)
from waferlab.firmware.sunway.trace import Access, Wait

_DESCRIBING = {
    "dma.size": ("size", "reply"),
    "dma.blocks": ("block", "gap"),
    "dma.mode": ("mode", "mask"),
}


@dataclass
class Message:
    value: int
    receivers: list[Core]  # that have yet to get it
    left: int = -1  # the cycle in which it did, in lockstep


class Group:
    """What the cores of a core group share. The code is in `memory` too."""

    def __init__(self, floorplan: Floorplan, number: int, memories: list[Ram]) -> None:
        self.floorplan, self.number, self.memories = floorplan, number, memories
        self.memory = memories[number]
        self.code_end = CODE_BASE + floorplan.arch.code_bytes
        self.code = {role: Code(self.memory, self.code_end, role) for role in Role}
        self.cpes: list[Core] = []
        self.running = 0  # a bit for each CPE
        self.cycle = 0


class Core(Hart):
    """How a barrier ends and how a spawn starts a CPE are left to whoever schedules it."""

    def __init__(self, group: Group, number: int) -> None:
        super().__init__(group.code_end)
        self.group, self.number, self.arch = group, number, group.floorplan.arch
        self.role = Role.MPE if number == MPE else Role.CPE
        self.column, self.row = group.floorplan.place(max(number, 0))
        self.code = group.code[self.role]
        self.pc, self.running, self.wait = 0, False, Wait.NOTHING
        self.halt: Halt | None = None
        self.answer: int | None = None  # to its `ecall`
        self.instructions = 0

        self.ldm = Ram()
        self.ldm_end = LDM_BASE + (0 if number == MPE else self.arch.ldm_bytes)
        self.unsent: tuple[deque[Message], deque[Message]] = deque(), deque()
        self.unread: tuple[deque[int], deque[int]] = deque(), deque()
        self.transfers: deque[Transfer] = deque()
        self._descriptor = Descriptor()
        self._arguments = 0, 0  # of the next CPEs that it spawns

    def start(self, pc: int, a0: int, a1: int) -> None:
        self.pc, self.running, self.wait = pc, True, Wait.NOTHING
        self.x[A0], self.x[A1] = a0 & MASK, a1 & MASK
        self.stack_limit = self.frm = self.fflags = 0

    def state(self) -> CoreState:
        row, column = ((len(self.unsent[bus]), len(self.unread[bus])) for bus in range(2))
        unsent, unread = zip(row, column, strict=True)
        registers, transfers = tuple(self.x[:32]), len(self.transfers)
        return CoreState(
            self.running, self.pc, self.wait, registers, self.halt, unsent, unread, transfers
        )

    def locate(self, address: int, lanes: int, kind: Access) -> tuple[Ram, int]:
        """The memory that an access may use, and the address there."""
        group, end = self.group, self.arch.memory_bytes
        if LDM_BASE <= address < self.ldm_end and kind is not Access.ATOMIC:
            for transfer in self.guarding():
                if transfer.guards(address, lanes, kind is Access.STORE):
                    raise Faulting(Fault.DMA_IN_FLIGHT, address, transfer.pc)
            return self.ldm, address
        if MAIN_BASE <= address < end:
            return group.memory, address
        if CODE_BASE <= address < self.code_end and kind is Access.LOAD:
            return group.memory, address
        if self.role is Role.MPE and kind is Access.STORE:
            other, there = divmod(address - REMOTE_BASE, 1 << MEMORY_BITS)
            present = 0 <= other < len(group.memories) and other != group.number
            if present and MAIN_BASE <= there < end:
                return group.memories[other], there
        raise Faulting(Fault.BAD_ADDRESS, address)

    def guarding(self) -> list[Transfer]:
        """The transfers that count for `DMA_IN_FLIGHT`."""
        return list(self.transfers)

    def read(self, address: int, lanes: int) -> int:
        if address >> GRANULE_BITS in self.readable:
            return (self.ldm if address < CODE_BASE else self.group.memory).word(address)
        memory, _ = self.locate(address, lanes, Access.LOAD)
        self._trust(self.readable, memory, address)
        return memory.word(address)

    def write(self, address: int, lanes: int, data: int) -> None:
        memory, there = self.locate(address, lanes, Access.STORE)
        if there == address:
            self._trust(self.writable, memory, address)
        memory.merge(there, lanes, data)

    def _trust(self, pages: dict[int, bytearray], memory: Ram, address: int) -> None:
        granule = address >> GRANULE_BITS
        if not any(granule in _granules(each) for each in self.transfers):
            pages[granule] = memory.pages[address >> PAGE_BITS]

    def update(self, address: int, update: Update) -> int:
        memory, _ = self.locate(address, 0, Access.ATOMIC)
        word = memory.word(address)
        if (new := update.applied(memory.number(address, update.size))) is not None:
            memory.write(address, new.to_bytes(update.size, "little"))
        return word

    def sense(self, register: Csr) -> int:
        group = self.group
        return {
            Csr.CYCLE: group.cycle,
            Csr.ID: max(self.number, 0),
            Csr.ROW: self.row,
            Csr.COLUMN: self.column,
            Csr.ROWS: group.floorplan.height,
            Csr.COLUMNS: group.floorplan.width,
            Csr.GROUP: group.number,
            Csr.RUNNING: group.running if self.role is Role.MPE else 0,
        }[register]

    def call(self) -> int:
        if (answer := self.answer) is None:
            raise Blocked(Wait.HOST)
        self.answer = None
        return answer

    def stop(self) -> None:
        if self.transfers:
            raise Blocked(Wait.STOP)
        self.running = False
        if self.role is Role.CPE:
            self.group.running &= ~(1 << self.number)

    def line(self, bus: int) -> list[Core]:
        """The CPEs on one of its buses, with itself."""
        cpes, width = self.group.cpes, self.group.floorplan.width
        return cpes[self.row * width :][:width] if bus == ROW else cpes[self.column :: width]

    def put(self, bus: int, target: int, message: int) -> None:
        line = self.line(bus)
        receivers = line if target == EVERYONE else line[target : target + 1]
        receivers = [each for each in receivers if each is not self]
        if not receivers and target != EVERYONE:
            raise Faulting(Fault.BAD_TARGET, target)
        self.await_room(bus)
        if receivers:
            self.unsent[bus].append(Message(message, receivers))

    def await_room(self, bus: int) -> None:
        if len(self.unsent[bus]) >= self.arch.send_depth:
            raise Blocked(Wait.PUT)

    def can_send(self, bus: int) -> bool:
        queue, depth = self.unsent[bus], self.arch.receive_depth
        return bool(queue) and all(len(each.unread[bus]) < depth for each in queue[0].receivers)

    def forward(self, bus: int, address: int, load: Callable[[], int]) -> int:
        if not LDM_BASE <= address < self.ldm_end:
            raise Faulting(Fault.BAD_ADDRESS, address)
        self.await_room(bus)
        message = load()
        self.put(bus, EVERYONE, message)
        return message

    def get(self, bus: int) -> int:
        if not self.unread[bus]:
            raise Blocked(Wait.GET)
        return self.unread[bus].popleft()

    def request(self, name: str, pc: int, rs1: int, rs2: int) -> None:
        if name in _DESCRIBING:
            for field, value in zip(_DESCRIBING[name], (rs1, rs2), strict=True):
                setattr(self._descriptor, field, value & WORD_MASK)
        elif name.startswith("dma."):
            self.transfer(pc, name == "dma.put", rs1, rs2)
        elif name.startswith("sync."):
            self.synchronise(name, self.partners(name, rs1))
        elif name == "spawn.with":
            self._arguments = rs1, rs2
        elif name == "spawn":
            self._spawn(rs1, rs2)
        elif rs1 & self.group.running:
            raise Blocked(Wait.REQUEST)

    def transfer(self, pc: int, puts: bool, main: int, ldm: int) -> None:
        floorplan = self.group.floorplan
        transfer = Transfer(floorplan, self.number, pc, puts, main, ldm, self._descriptor)
        if len(self.transfers) >= self.arch.dma_depth:
            raise Blocked(Wait.REQUEST)
        self.transfers.append(transfer)
        for granule in _granules(transfer):
            self.readable.pop(granule, None)
            self.writable.pop(granule, None)

    def partners(self, barrier: str, bits: int) -> list[Core]:
        """The set of a barrier, with itself."""
        scope = self.group.cpes if barrier == "sync.array" else self.line(barrier != "sync.row")
        return [each for place, each in enumerate(scope) if bits >> place & 1 or each is self]

    @abstractmethod
    def synchronise(self, barrier: str, partners: list[Core]) -> None: ...

    def _spawn(self, pc: int, bits: int) -> None:
        group = self.group
        if refused := bits & (group.running | -1 << len(group.cpes)):
            raise Faulting(Fault.BAD_SPAWN, refused)
        self.check_target(pc)
        group.running |= bits
        for cpe in group.cpes:
            if bits >> cpe.number & 1:
                cpe.spawned(pc, *self._arguments)

    @abstractmethod
    def spawned(self, pc: int, a0: int, a1: int) -> None: ...


def _granules(transfer: Transfer) -> range:
    return range(
        transfer.ldm >> GRANULE_BITS, (transfer.ldm + transfer.guarded >> GRANULE_BITS) + 1
    )
