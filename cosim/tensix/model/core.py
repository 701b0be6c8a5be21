"""One of a worker's five cores: its memories, and the instructions of the extension."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

from waferlab.cosim.riscv import core as riscv
from waferlab.cosim.riscv.core import Fields, Trapped, Waiting
from waferlab.cosim.tensix.model.buffers import Buffers
from waferlab.cosim.tensix.model.commands import decode
from waferlab.cosim.tensix.model.compute import Compute
from waferlab.cosim.tensix.model.endpoints import Interface
from waferlab.cosim.tensix.model.history import History
from waferlab.cosim.tensix.model.memory import Ram, word_at, zeros
from waferlab.cosim.tensix.model.transfers import Aimer, Request
from waferlab.cosim.tensix.state import CoreState, Use
from waferlab.firmware.riscv.isa import Instruction
from waferlab.firmware.tensix.arch import Arch
from waferlab.firmware.tensix.commands import PAGES, Op
from waferlab.firmware.tensix.cores import BUFFERS, CORE, DATA_CORES, PENDING_BITS, RAM_BASE, Core
from waferlab.firmware.tensix.faults import Fault
from waferlab.firmware.tensix.flits import Transfer

_CAUSES = frozenset(Fault)
Handler = Callable[[int, int], int | None]  # of rs1 and rs2


class Surroundings(Protocol):
    """What a core sees of its worker."""

    arch: Arch
    l1: Ram
    aimer: Aimer
    buffers: Buffers
    compute: Compute
    interfaces: list[Interface]
    cycle: int

    def write_l1(self, address: int, data: bytes, store: Use | None = None) -> None: ...


class WorkerCore:
    """`cpu.step` runs it. Lockstep overrides the methods whose results depend on timing."""

    stack_limit = RAM_BASE

    def __init__(self, worker: Surroundings, role: Core) -> None:
        self.worker, self.role = worker, role
        self.code_end = worker.arch.code_bytes
        self.code, self.ram = zeros(self.code_end), zeros(worker.arch.ram_bytes)
        self._instructions = memoryview(self.code).cast("I")
        self.cpu = riscv.Core(CORE, self, self._extend)
        self.history = History()
        self.waiting: CoreState | None = None
        self._is_resumed = False
        self._stopped_at = 0
        self._handlers = self._instruction_table()

    def resume(self) -> None:
        self._is_resumed = not self.cpu.idle and self.name_at(self.cpu.pc) == "host"

    def name_at(self, pc: int) -> str | None:
        instruction = CORE.instructions.decode(self.fetch(pc)) if pc < self.code_end else None
        return instruction.name if instruction else None

    def state(self) -> CoreState:
        if self.cpu.idle:
            return CoreState(False, self._stopped_at)
        return self.waiting or CoreState(True, self.cpu.pc)

    def pending(self) -> int:
        first, second = self.worker.interfaces
        return first.pending(self.role) | second.pending(self.role) << PENDING_BITS

    def fetch(self, pc: int) -> int:
        return self._instructions[pc >> 2]

    def load(self, address: int, size: int) -> int:
        if address >= len(self.worker.l1):
            return word_at(self.ram, self._in_ram(address), size)
        self.history.check_use(address, size)
        return self.read_l1(address, size)

    def store(self, address: int, size: int, value: int) -> None:
        data = value.to_bytes(size, "little")
        if address < len(self.worker.l1):
            self.worker.write_l1(address, data, Use(self.role, self.cpu.pc))
        else:
            offset = self._in_ram(address)
            self.ram[offset : offset + size] = data

    def read_l1(self, address: int, size: int) -> int:
        return word_at(self.worker.l1, address, size)

    def poll(self, holds: bool, barrier: int = 0) -> bool:
        """Answer a poll. If it is `noc.done`, a yes counts as that barrier."""
        if holds and barrier:
            self.pass_barrier(barrier)
        return holds

    def pass_barrier(self, barrier: int) -> None:
        self.history.passed(barrier)

    def start_transfer(self, request: Request) -> None:
        self.worker.interfaces[request.route.noc].start(request)

    def _in_ram(self, address: int) -> int:
        if not 0 <= address - RAM_BASE < len(self.ram):
            raise Trapped(Fault.BAD_ADDRESS, address)
        return address - RAM_BASE

    def _extend(self, instruction: Instruction, fields: Fields) -> int | None:
        name, registers = instruction.mnemonic, self.cpu.registers
        rs1, rs2 = registers[fields.get("rs1", 0)], registers[fields.get("rs2", 0)]
        self.waiting = None
        if name not in self._handlers:
            raise Trapped(Fault.WRONG_CORE)
        try:
            return self._handlers[name](rs1, rs2)
        except Waiting:
            self.waiting = CoreState(True, self.cpu.pc, name, rs1, rs2)
            raise

    def _instruction_table(self) -> dict[str, Handler]:
        worker = self.worker
        table: dict[str, Handler] = {
            "stop": lambda *_: self._stop(),
            "fault": _fault,
            "host": lambda *_: self._host(),
            "cycle": lambda *_: worker.cycle,
            "wait.eq": lambda address, value: _until(self._watched(address) == value),
            "wait.ge": lambda address, value: _until(self._watched(address) >= value),
            "cb.reserve": lambda handle, pages: _until(self._fits(handle, pages)),
            "cb.wait": lambda handle, pages: _until(self._holds(handle, pages)),
            "cb.fits": lambda handle, pages: self.poll(self._fits(handle, pages)),
            "cb.holds": lambda handle, pages: self.poll(self._holds(handle, pages)),
            "cb.push": self._push,
            "cb.pop": self._pop,
        }
        if self.role not in DATA_CORES:
            return table | {
                "issue": self._issue,
                "drain": lambda *_: _until(worker.compute.is_drained(self.role)),
            }
        return table | {
            "noc.remote": self._remote,
            **{f"noc.{each.name.lower()}": partial(self._transfer, each) for each in Transfer},
            "noc.barrier": lambda barrier, _: self._barrier(barrier),
            "noc.done": lambda barrier, _: self.poll(not self.pending() & barrier, barrier),
            "noc.check": lambda first, size: self.history.check_use(first, size),
        }

    def _stop(self) -> None:
        if self.role in DATA_CORES:
            self.history.check_stop(self.pending())
        self._stopped_at = self.cpu.pc
        self.cpu.stop()

    def _host(self) -> None:
        _until(self._is_resumed)
        self._is_resumed = False

    def _watched(self, address: int) -> int:
        if address % 4:
            raise Trapped(Fault.MISALIGNED, address)
        if address >= len(self.worker.l1):
            raise Trapped(Fault.BAD_ADDRESS, address)
        return self.read_l1(address, 4)

    def _fits(self, handle: int, pages: int) -> bool:
        return self.worker.buffers.used[_buffer(handle)] + pages <= handle >> 16

    def _holds(self, handle: int, pages: int) -> bool:
        return pages <= self.worker.buffers.filled[_buffer(handle)]

    def _push(self, handle: int, pages: int) -> None:
        buffer, queued = _buffer(handle), self.role is Core.PACK
        if not self._fits(handle, pages):
            raise Trapped(Fault.NO_ROOM, buffer)
        if queued:
            self._queue_pages(Op.PUSH, buffer, pages)
        self.worker.buffers.push(buffer, pages, Use(self.role, self.cpu.pc), queued=queued)

    def _pop(self, handle: int, pages: int) -> None:
        buffer, queued = _buffer(handle), self.role is Core.UNPACK
        if not self._holds(handle, pages):
            raise Trapped(Fault.NO_DATA, buffer)
        if queued:
            self._queue_pages(Op.POP, buffer, pages)
        self.worker.buffers.pop(buffer, pages, Use(self.role, self.cpu.pc), queued=queued)

    def _queue_pages(self, op: Op, buffer: int, pages: int) -> None:
        word = PAGES.pack(op=op, buffer=buffer, pages=pages)
        self.worker.compute.enqueue(self.role, decode(word, self.cpu.pc))

    def _issue(self, low: int, high: int) -> None:
        compute = self.worker.compute
        compute.enqueue(self.role, compute.gate.check(self.role, high << 32 | low, self.cpu.pc))

    def _remote(self, remote: int, target: int) -> None:
        self.history.remote, self.history.target = remote, target

    def _transfer(self, transfer: Transfer, local: int, size: int) -> None:
        history = self.history
        request = self.worker.aimer.request(
            transfer, history.target, history.remote, local, size, self.role, self.cpu.pc
        )
        if not request.length:
            return
        if transfer is Transfer.WRITE:
            history.check_use(local, request.length)
        _until(not self.worker.interfaces[request.route.noc].is_busy_for(request))
        history.started(request)
        self.start_transfer(request)

    def _barrier(self, barrier: int) -> None:
        _until(not self.pending() & barrier)
        self.pass_barrier(barrier)


def _until(condition: bool) -> None:
    if not condition:
        raise Waiting


def _fault(cause: int, detail: int) -> None:
    raise Trapped(cause, detail) if cause in _CAUSES else Trapped(Fault.ILLEGAL_INSTRUCTION)


def _buffer(handle: int) -> int:
    if handle & 0xFFFF >= BUFFERS:
        raise Trapped(Fault.BAD_BUFFER, handle)
    return handle & 0xFFFF
