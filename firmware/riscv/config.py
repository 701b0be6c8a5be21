"""What sets one scalar core apart from another. The RTL and the model both read it."""

from dataclasses import dataclass
from functools import cached_property

from waferlab.firmware.riscv.isa import OPCODE_MASK, Instruction, InstructionSet
from waferlab.firmware.riscv.rv32 import RD, RS1, RS2, RV32, parts_needed

ADDRESS_BITS = range(12, 33)  # a branch reaches 4 KiB
FMA_LATENCIES = range(2, 17)

_REGISTER_OPERANDS = {each.name: each.pieces for each in (RD, RS1, RS2)}


@dataclass(frozen=True, kw_only=True)
class CoreConfig:
    """An RV32I core, and what is added to it. See docs/how-it-works/core.md.

    Attributes:
        address_bits: the width of the pc and of a data address. A larger address is a fault.
        stack_top: what reset, and the end of each task, write to sp.
        multiply: whether the core has `mul` and its kin. An instruction that it lacks is illegal.
        divide: whether it has `div`, `rem` and their kin, and with an FPU `fdiv` and `fsqrt`.
        fpu: whether it has Zfinx.
        half: whether an FPU has Zhinx too.
        fma_latency: the cycles from the multiply-adder's operands to its result.
        shared_fma: whether the multiply-adder is outside the core, behind the port `fma`.
        extension: the instructions that the core hands to the port `extension`. One that has
            the operand `rd` gets a value back.
        extension_waits: whether the extension can make an instruction wait.
        wipes: whether a reset of 33 cycles zeroes the registers.
    """

    address_bits: int = 32
    stack_top: int = 0
    multiply: bool = True
    divide: bool = True
    fpu: bool = False
    half: bool = True
    fma_latency: int = FMA_LATENCIES[0]
    shared_fma: bool = False
    extension: InstructionSet | None = None
    extension_waits: bool = True
    wipes: bool = False

    def __post_init__(self) -> None:
        _check_range("address_bits", self.address_bits, ADDRESS_BITS)
        _check_range("stack_top", self.stack_top, range((1 << self.address_bits) + 1))
        _check_range("fma_latency", self.fma_latency, FMA_LATENCIES)
        if not self.fpu and (self.shared_fma or self.fma_latency != FMA_LATENCIES[0]):
            raise ValueError(f"{'shared_fma' if self.shared_fma else 'fma_latency'} needs fpu=True")
        if self.extension is not None:
            if not list(self.extension):
                raise ValueError("extension must have an instruction, or be None")
            for instruction in self.extension:
                _check_operands(instruction)
            # The floats' names and encodings are taken even without an FPU, so that a program
            # built for one is always found out.
            InstructionSet([*RV32, *self.extension])

    @cached_property
    def instructions(self) -> InstructionSet:
        """Every legal instruction: the table to assemble and disassemble with."""
        fitted = (each for each in RV32 if all(getattr(self, part) for part in parts_needed(each)))
        return InstructionSet([*fitted, *(self.extension or ())])

    @property
    def extension_returns(self) -> bool:
        """Whether any instruction of the extension writes rd."""
        return any(
            operand.name == "rd" for each in self.extension or () for operand in each.operands
        )


def _check_range(name: str, value: int, allowed: range) -> None:
    if not isinstance(value, int) or value not in allowed:
        raise ValueError(f"{name} must be {allowed[0]} to {allowed[-1]}, not {value!r}")


def _check_operands(instruction: Instruction) -> None:
    for operand in instruction.operands:
        if operand.name == "rs3":
            raise ValueError(f"{instruction.name} has rs3, but an extension gets only rs1 and rs2")
        if operand.pieces != _REGISTER_OPERANDS.get(operand.name, operand.pieces):
            raise ValueError(f"{instruction.name} must have {operand.name} where RISC-V has it")
        if operand.mask & OPCODE_MASK:
            raise ValueError(f"{instruction.name} has {operand.name} inside its opcode")
