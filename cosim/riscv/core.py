"""The scalar core, one whole instruction at a time."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Protocol

from waferlab.cosim.riscv.operations import CONDITIONS, FLOAT, INTEGER, WORD_MASK, signed
from waferlab.firmware.riscv.config import CoreConfig
from waferlab.firmware.riscv.isa import Instruction, InstructionSet
from waferlab.firmware.riscv.rv32 import REGISTERS, Trap

SP, A0 = REGISTERS["sp"], REGISTERS["a0"]

Fields = Mapping[str, int]
# Returns the value for rd, if the instruction has one. It may raise `Waiting` or `Trapped`.
Extension = Callable[[Instruction, Fields], int | None]


class Trapped(Exception):
    """The instruction was at fault, and has had no effect. An extension may add causes."""

    def __init__(self, cause: int, detail: int = 0) -> None:
        super().__init__(cause, detail)
        self.cause, self.detail = cause, detail


class Waiting(Exception):
    """The extension cannot execute the instruction yet, and it has had no effect."""


class Bus(Protocol):
    """What the core sees of the machine. `load` and `store` get aligned addresses, and may trap."""

    @property
    def code_end(self) -> int: ...

    @property
    def stack_limit(self) -> int: ...

    def fetch(self, pc: int) -> int: ...

    def load(self, address: int, size: int) -> int: ...

    def store(self, address: int, size: int, value: int) -> None: ...


class Core:
    """The core that `config` describes. `extension` executes those of `config.extension`."""

    def __init__(self, config: CoreConfig, bus: Bus, extension: Extension | None = None) -> None:
        if (extension is None) != (config.extension is None):
            raise ValueError("give `extension` if the config has one, and only then")
        self.config, self.bus, self._extension = config, bus, extension
        self.isa = config.instructions
        self.registers = [0] * 32
        self.registers[SP] = config.stack_top & WORD_MASK
        self.pc = 0
        self.idle = True
        self.written = 0  # the register that the last instruction wrote, if any
        self._next_pc = 0

    def start(self, pc: int, argument: int = 0) -> None:
        """Begin a task."""
        self.pc, self.idle = pc & ~3, False
        self.write(A0, argument)

    def stop(self) -> None:
        """End the task. The extension calls this, and its instruction then writes no rd."""
        self.idle = True
        self.write(SP, self.config.stack_top)

    def step(self) -> bool:
        """Execute the instruction at the pc, or raise `Trapped`. False means that it waits."""
        pc = self.pc
        if pc >= self.bus.code_end:
            raise Trapped(Trap.BAD_FETCH, pc)
        self.written, self._next_pc = 0, pc + 4
        try:
            _decode(self.isa, self.bus.fetch(pc))(self)
        except Waiting:
            if not self.config.extension_waits:
                raise
            return False
        self.pc = self._next_pc
        return True

    def extend(self, instruction: Instruction, fields: Fields) -> None:
        assert self._extension
        value = self._extension(instruction, fields)
        if "rd" in fields and not self.written:
            if value is None:
                raise TypeError(f"{instruction.name} has rd, but the extension returned no value")
            self.write(fields["rd"], value)

    def write(self, register: int, value: int) -> None:
        if register:
            self.registers[register] = value & WORD_MASK
            self.written = register

    def jump(self, target: int, link: int = 0) -> None:
        target &= WORD_MASK
        if target >= self.bus.code_end or target % 4:
            raise Trapped(Trap.BAD_FETCH, target)
        self.write(link, self.pc + 4)
        self._next_pc = target

    def address(self, register: int, offset: int, size: int) -> int:
        address = self.registers[register] + offset & WORD_MASK
        if address % size:
            raise Trapped(Trap.MISALIGNED, address)
        if address >> self.config.address_bits:
            raise Trapped(Trap.BAD_ADDRESS, address)
        return address

    def overflows_stack(self, sp: int) -> bool:
        limit = self.bus.stack_limit
        if self.config.address_bits == 32:  # any word is an address, so the nearer way round counts
            return bool(limit) and signed(sp - limit) < 0
        return bool(limit) and signed(sp) < limit


Action = Callable[[Core], None]
_SIZES = {"b": 1, "h": 2, "w": 4}


def _trap(cause: Trap) -> Action:
    def act(core: Core) -> None:
        raise Trapped(cause)

    return act


def _integer(name: str, rd: int, rs1: int, rs2: int = 0, imm: int = 0) -> Action:
    operation, constant = INTEGER[name], imm & WORD_MASK
    moves_stack = name in ("add", "addi", "sub") and rd == rs1 == SP

    def act(core: Core) -> None:
        # An instruction has rs2 or imm, and the other is zero.
        result = operation(core.registers[rs1], core.registers[rs2] | constant)
        if moves_stack and core.overflows_stack(result):
            raise Trapped(Trap.STACK_OVERFLOW, result & WORD_MASK)
        core.write(rd, result)

    return act


def _floating(name: str, rd: int, rm: int | None = None, **sources: int) -> Action:
    operation, numbers, mode = FLOAT[name], tuple(sources.values()), () if rm is None else (rm,)
    return lambda core: core.write(rd, operation(*[core.registers[n] for n in numbers], *mode))


def _branch(name: str, rs1: int, rs2: int, target: int) -> Action:
    taken = CONDITIONS[name]

    def act(core: Core) -> None:
        if taken(core.registers[rs1], core.registers[rs2]):
            core.jump(core.pc + target)

    return act


def _load(name: str, rd: int, imm: int, rs1: int) -> Action:
    size = _SIZES[name[1]]
    width = 32 if name.endswith("u") else 8 * size
    return lambda core: core.write(
        rd, signed(core.bus.load(core.address(rs1, imm, size), size), width)
    )


def _store(name: str, rs2: int, imm: int, rs1: int) -> Action:
    size = _SIZES[name[1]]
    mask = (1 << 8 * size) - 1
    return lambda core: core.bus.store(
        core.address(rs1, imm, size), size, core.registers[rs2] & mask
    )


# Each takes an instruction's name and fields, and gives what to do whenever it is executed.
_DECODERS: dict[str, Callable[..., Action]] = {
    **dict.fromkeys(INTEGER, _integer),
    **dict.fromkeys(FLOAT, _floating),
    **dict.fromkeys(CONDITIONS, _branch),
    **dict.fromkeys(("lb", "lh", "lw", "lbu", "lhu"), _load),
    **dict.fromkeys(("sb", "sh", "sw"), _store),
    **dict.fromkeys(("ecall", "ebreak"), lambda _: _trap(Trap.BREAKPOINT)),
    "lui": lambda _, rd, imm: lambda core: core.write(rd, imm << 12),
    "auipc": lambda _, rd, imm: lambda core: core.write(rd, core.pc + (imm << 12)),
    "jal": lambda _, rd, target: lambda core: core.jump(core.pc + target, rd),
    "jalr": lambda _, rd, imm, rs1: lambda core: core.jump(core.registers[rs1] + imm & ~1, rd),
    "fence": lambda _, pred, succ, fm, reserved: lambda core: None,
}


@lru_cache(maxsize=1 << 16)
def _decode(isa: InstructionSet, word: int) -> Action:
    instruction = isa.decode(word)
    if instruction is None:
        return _trap(Trap.ILLEGAL_INSTRUCTION)
    fields = instruction.fields(word)
    if instruction.name in _DECODERS:
        return _DECODERS[instruction.name](instruction.name, **fields)
    return lambda core: core.extend(instruction, fields)
