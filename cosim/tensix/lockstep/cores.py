"""Checks one core: its instructions, its accesses, its registers and its faults."""

from typing import NamedTuple

from waferlab.cosim.riscv.core import A0, Trapped
from waferlab.cosim.tensix.lockstep.followers import FollowingCore, FollowingWorker, Poll
from waferlab.cosim.tensix.lockstep.verdicts import Origin, Wrong, check_write
from waferlab.cosim.tensix.model.memory import word_at
from waferlab.cosim.tensix.model.worker import halt_for
from waferlab.cosim.tensix.state import Halt
from waferlab.firmware.layout import Part
from waferlab.firmware.riscv.disassembler import disassemble_word
from waferlab.firmware.riscv.rv32 import ABI_NAMES, RS1
from waferlab.firmware.tensix.cores import CORE, PC_BITS
from waferlab.firmware.tensix.faults import Fault
from waferlab.firmware.tensix.trace import worker_layout


class _Due(NamedTuple):
    """The write-back of the next cycle."""

    register: int
    poll: Poll | None
    pc: int


def describe(halt: Halt) -> str:
    other = f", for the transfer at {halt.other_pc:#x}" * bool(halt.other_pc)
    where = f"of the {halt.core.name.lower()} core at {halt.pc:#x}"
    return f"{halt.cause.name} {where}, with the detail {halt.detail:#x}{other}"


class CoreChecker:
    def __init__(self, worker: FollowingWorker, core: FollowingCore) -> None:
        self._worker, self._core, self._cpu = worker, core, core.cpu
        self._name = f"the {core.role.name.lower()} core"
        self.retire, self.writeback, self.ram, self.l1, self.running, self.waiting = (
            Part(worker_layout(worker.arch), core.role.name.lower(), name)
            for name in ("retire", "writeback", "ram", "l1", "running", "waiting")
        )
        self.due: _Due | None = None
        self._read: tuple[int, int] | None = None  # the address and the value of a word of L1
        self._wait = 0

    def started(self) -> None:
        self.due = _Due(A0, None, 0)
        self._core.unproven = 0

    def on_writeback(self, word: int) -> None:
        actual, due, registers = self.writeback.fields(word), self.due, self._cpu.registers
        self.due = None
        if due and due.poll and actual.register == due.register:
            if actual.value == 0:  # a poll may always say "not yet"
                registers[due.register] = 0
            elif due.poll.holds:
                self._core.pass_barrier(due.poll.barrier)
        register = due.register if due else 0
        if (actual.register, actual.value) != (register, registers[register]) and (
            due or actual.register
        ):
            expected = f"{ABI_NAMES[register]} = {registers[register]:#x}" if due else "no write"
            shown = f"{ABI_NAMES[actual.register]} = {actual.value:#x}"
            raise self._wrong("writes a register", expected, shown, due.pc if due else None)

    def check_written(self) -> None:
        if due := self.due:
            expected = f"{ABI_NAMES[due.register]} = {self._cpu.registers[due.register]:#x}"
            raise self._wrong("does not write a register", expected, "no write", due.pc)

    def on_l1(self, word: int) -> None:
        access = self.l1.fields(word)
        address = access.address & ~3
        self._worker.events["sram_accesses"] += 1
        if not access.write:
            self._read = address, word_at(self._worker.l1, address)
        elif not word & self.retire.flag:
            raise self._wrong("writes L1", "a store that retires", f"a write at {address:#x}")

    def on_ram(self, word: int) -> None:
        if not word & self.retire.flag:
            raise self._wrong("uses its RAM", "an instruction that retires", "none")

    def on_waiting(self, word: int) -> None:
        if (bits := self.waiting.bits(word)) != self._wait:
            self._wait, actual = bits, self.waiting.fields(word)
            self._check_place("waits", actual.pc, actual.instruction)
            if actual.rs1 != (rs1 := self._cpu.registers[RS1.extract(actual.instruction)]):
                raise self._wrong("waits", f"rs1 = {rs1:#x}", f"rs1 = {actual.rs1:#x}")

    def on_retire(self, word: int) -> None:
        core, cpu, actual = self._core, self._cpu, self.retire.fields(word)
        if self._worker.halt:
            raise self._wrong("goes on", "nothing, since the worker has halted", "a retirement")
        self._check_place("retires", actual.pc, actual.instruction)
        pc, read, self._read = cpu.pc, self._read, None
        core.access, core.polled, core.reading = None, None, read[1] if read else None
        outcome = self._attempt()
        core.reading = None
        if outcome is not True:
            expected = describe(outcome) if outcome else "that it waits"
            raise self._wrong("retires", expected, "that it takes effect")
        self._worker.events["instructions"] += 1
        if cpu.written:
            self.due = _Due(cpu.written, core.polled, pc)
        elif core.polled and core.polled.holds:
            core.pass_barrier(core.polled.barrier)
        if core.access or word & (self.ram.flag | self.l1.flag):
            self._check_access(word, read, pc)

    def check_fault(self, actual: Halt) -> None:
        core = self._core
        if actual.cause is Fault.IN_FLIGHT:
            core.lagging = actual.detail & core.unproven
        outcome = not self._cpu.idle and self._attempt()
        core.lagging = 0
        if isinstance(outcome, bool):
            raise self._wrong("faults", "no fault", describe(actual), actual.pc)
        if outcome._replace(pc=outcome.pc % 2**PC_BITS, cycle=actual.cycle) != actual:
            raise self._wrong("faults", describe(outcome), describe(actual))

    def check_stuck(self) -> None:
        pc = self._cpu.pc
        if outcome := not self._cpu.idle and self._attempt():
            expected = "that it goes on" if outcome is True else describe(outcome)
            raise self._wrong("sleeps", expected, "that it waits for ever", pc)

    def _attempt(self) -> Halt | bool:
        """The next instruction's fault, or else whether it has taken effect."""
        try:
            return self._cpu.step()
        except Trapped as trap:
            return halt_for(self._core, trap)

    def _check_place(self, does: str, pc: int, instruction: int) -> None:
        core, cpu = self._core, self._cpu
        if cpu.idle or pc != cpu.pc or pc >= core.code_end or instruction != core.fetch(pc):
            expected = "nothing, since it is not running" if cpu.idle else f"pc {cpu.pc:#x}"
            raise self._wrong(does, expected, f"pc {pc:#x}, with the word {instruction:#010x}")

    def _check_access(self, word: int, read: tuple[int, int] | None, pc: int) -> None:
        expected = self._core.access
        if expected is None:
            raise self._wrong("uses memory", "no access", "an access", pc)
        address, stored = expected
        port, other = (self.l1, self.ram) if address < len(self._worker.l1) else (self.ram, self.l1)
        access = port.fields(word)
        if port is self.l1 and stored is None:
            is_right = read and read[0] == address & ~3 and not (access.valid and access.write)
        else:
            is_right = access.valid and access.address >> 2 == address >> 2
            is_right = is_right and bool(access.write) == bool(stored)
        if not is_right or word & other.flag:
            kind = "store" if stored else "load"
            raise self._wrong("uses memory", f"a {kind} at {address:#x}", "no such access", pc)
        if stored:
            origin = Origin(self._core.role, pc)
            check_write(f"{self._name} stores", address, stored, address & ~3, access, origin)

    def _wrong(self, does: str, expected: str, actual: str, pc: int | None = None) -> Wrong:
        pc = self._cpu.pc if pc is None else pc
        text = disassemble_word(self._core.fetch(pc % self._core.code_end), pc, CORE.instructions)
        return Wrong(
            f"{self._name} {does}, at `{text}`", expected, actual, Origin(self._core.role, pc)
        )
