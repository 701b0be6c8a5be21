"""What an instruction sees of its core: the registers, and the ways out to the rest of the chip."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from waferlab.cosim.riscv.doubles import Doubles
from waferlab.cosim.riscv.floats import Arithmetic
from waferlab.cosim.riscv.operations import signed
from waferlab.firmware.floats import F32
from waferlab.firmware.riscv.rv32 import REGISTERS
from waferlab.firmware.sunway.cores import Atomic, Csr
from waferlab.firmware.sunway.faults import Fault
from waferlab.firmware.sunway.memory_map import CODE_BASE
from waferlab.firmware.sunway.trace import Wait

MASK = (1 << 64) - 1
SINK = 32  # the integer register that takes what is written to x0
SP, A0, A1 = (REGISTERS[name] for name in ("sp", "a0", "a1"))
ROW, COLUMN = range(2)  # the buses
GRANULE_BITS = 10


class Faulting(Exception):
    """The instruction is at fault."""

    def __init__(self, cause: Fault, detail: int = 0, other_pc: int = 0) -> None:
        self.cause, self.detail, self.other_pc = cause, detail & MASK, other_pc


class Blocked(Exception):
    """The instruction has to wait, and has had no effect."""

    def __init__(self, wait: Wait) -> None:
        self.wait = wait


class Update(NamedTuple):
    """What an atomic does to the memory."""

    operation: Atomic
    size: int
    operand: int
    expected: int = 0

    def applied(self, old: int) -> int | None:
        """The new value, or None if nothing is written."""
        width, operand = 8 * self.size, self.operand
        if self.operation is Atomic.COMPARE_AND_SWAP:
            return operand if old == self.expected else None
        low, high = sorted((old, operand), key=lambda each: signed(each, width))
        return {
            Atomic.ADD: (old + operand) % (1 << width),
            Atomic.SWAP: operand,
            Atomic.XOR: old ^ operand,
            Atomic.OR: old | operand,
            Atomic.AND: old & operand,
            Atomic.MIN: low,
            Atomic.MAX: high,
            Atomic.MINU: min(old, operand),
            Atomic.MAXU: max(old, operand),
        }[self.operation]


class Hart(ABC):
    """Registers hold unsigned numbers. Each abstract method may raise `Faulting` or `Blocked`."""

    def __init__(self, code_end: int) -> None:
        self.x, self.f, self.v = [0] * (SINK + 1), [0] * 32, [0] * 32
        self.units = {32: Arithmetic(F32), 64: Doubles()}
        self.frm = self.stack_limit = 0
        self.vtype, self.vl, self.sew, self.vlmax = 0, 0, 8, 32
        self.reservation: tuple[int, int, int] | None = None  # the address, size and value
        self.code_end = code_end
        self.multiply_adds = 0
        # The page of each granule in which scalar accesses need no further check.
        self.readable: dict[int, bytearray] = {}
        self.writable: dict[int, bytearray] = {}

    @property
    def fflags(self) -> int:
        return self.units[32].flags | self.units[64].flags

    @fflags.setter
    def fflags(self, flags: int) -> None:
        self.units[32].flags = self.units[64].flags = flags

    def check_target(self, address: int) -> None:
        if address & 3 or not CODE_BASE <= address < self.code_end:
            raise Faulting(Fault.BAD_FETCH, address)

    @abstractmethod
    def read(self, address: int, lanes: int) -> int:
        """The word that holds those bytes, of which `address` is the first."""

    @abstractmethod
    def write(self, address: int, lanes: int, data: int) -> None: ...

    @abstractmethod
    def update(self, address: int, update: Update) -> int:
        """Carry out an atomic, and give the word as it was."""

    @abstractmethod
    def sense(self, register: Csr) -> int:
        """A control register whose value comes from outside the core."""

    @abstractmethod
    def call(self) -> int:
        """The host's answer to an `ecall`."""

    @abstractmethod
    def stop(self) -> None: ...

    @abstractmethod
    def put(self, bus: int, target: int, message: int) -> None: ...

    @abstractmethod
    def forward(self, bus: int, address: int, load: Callable[[], int]) -> int:
        """Put what `load` gives to the whole bus, and give it."""

    @abstractmethod
    def get(self, bus: int) -> int: ...

    @abstractmethod
    def request(self, name: str, pc: int, rs1: int, rs2: int) -> None:
        """One of `CPE_REQUESTS` or `MPE_REQUESTS`."""


# It carries out the instruction at a pc, given the hart's integer registers, and gives the next pc.
Action = Callable[[Hart, list[int], int], int]
# Each takes an instruction's name and fields.
Decoders = dict[str, Callable[..., Action]]


def faulting(cause: Fault) -> Action:
    def act(hart: Hart, x: list[int], pc: int) -> int:
        raise Faulting(cause, pc if cause is Fault.BAD_FETCH else 0)

    return act
