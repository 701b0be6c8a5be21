"""The tensor, descriptor and task instructions, in RISC-V's custom opcode space."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from waferlab.firmware.floats import F16, F32, FloatFormat
from waferlab.firmware.layout import Layout
from waferlab.firmware.riscv.isa import Instruction, InstructionSet, Kind, Operand
from waferlab.firmware.riscv.rv32 import RS1, RS2, RV32, encoding, plain
from waferlab.firmware.wse.arch import Arch
from waferlab.firmware.wse.fabric import COLOR_BITS
from waferlab.firmware.wse.registers import NO_TASK

TENSOR, TENSOR_WITH_SCALAR, CONTROL, ASYNC = 0x0B, 0x2B, 0x5B, 0x7B  # custom-0 to custom-3

DSR_FILES = ("vd", "va", "vb")  # dest, src0, src1
DSR_INDEX_BITS = 4  # a DSR's number is its file, then its index
AUTO_THREAD = 15

# What `dsr.in` and `dsr.out` take in rs1. The bits above are reserved and must be zero.
CHANNEL = Layout(color=COLOR_BITS, queue=4)


class Descriptor(enum.IntEnum):
    """What a DSR holds."""

    EMPTY = 0
    MEMORY = 1
    FABRIC_IN = 2
    FABRIC_OUT = 3


class Function(enum.IntEnum):
    """What a tensor operation computes for each element."""

    MOVE = 0
    ADD = 1
    SUBTRACT = 2
    MULTIPLY = 3
    MULTIPLY_ADD = 4


class Form(enum.Enum):
    """Which source, if any, is the register rs1 rather than a DSR."""

    VECTOR = "v"
    SCALAR_SRC0 = "s0"
    SCALAR_SRC1 = "s1"


@dataclass(frozen=True)
class TensorOperation:
    name: str
    code: int
    function: Function
    format: FloatFormat  # for a move, only its width matters
    lanes_each: int | None  # the lanes that one element takes; None if it takes them all

    @property
    def element_bytes(self) -> int:
        return self.format.width // 8

    def width(self, arch: Arch) -> int:
        """Elements a cycle, at best."""
        return arch.lanes // self.lanes_each if self.lanes_each else 1

    @property
    def forms(self) -> tuple[Form, ...]:
        if self.function is Function.MULTIPLY_ADD:
            return (Form.VECTOR,)
        return (Form.VECTOR, Form.SCALAR_SRC1) if self.function is Function.MOVE else tuple(Form)


TENSOR_OPERATIONS = (
    TensorOperation("mov16", 0, Function.MOVE, F16, 1),
    TensorOperation("mov32", 1, Function.MOVE, F32, 2),
    TensorOperation("faddh", 2, Function.ADD, F16, 1),
    TensorOperation("fadds", 3, Function.ADD, F32, 2),
    TensorOperation("fsubh", 4, Function.SUBTRACT, F16, 1),
    TensorOperation("fsubs", 5, Function.SUBTRACT, F32, 2),
    TensorOperation("fmulh", 6, Function.MULTIPLY, F16, 1),
    TensorOperation("fmuls", 7, Function.MULTIPLY, F32, None),
    TensorOperation("fmach", 8, Function.MULTIPLY_ADD, F16, 1),
    TensorOperation("fmacs", 9, Function.MULTIPLY_ADD, F32, None),
)

_FORMULAS = {
    Function.MOVE: "{b}",
    Function.ADD: "{a} + {b}",
    Function.SUBTRACT: "{a} - {b}",
    Function.MULTIPLY: "{a} * {b}",
    Function.MULTIPLY_ADD: "{a} + {b} * rs1",
}

# Where the operands lie, whatever the number of DSRs.
OPERATION_FIELD = Operand("operation", Kind.UNSIGNED, ((12, 3, 0), (28, 3, 3)))
SCALAR_IS_SRC1 = 1 << 31
DEST_PIECES = ((7, 5, 0),)
SRC0_PIECES = ((20, 4, 0),)
SRC1_PIECES = ((24, 4, 0),)
DSR_PIECES = ((7, 5, 0), (25, 1, 5))


@dataclass(frozen=True, eq=False, kw_only=True)
class TensorInstruction(Instruction):
    operation: TensorOperation
    form: Form


def _dsr_names(arch: Arch, *files: int) -> dict[str, int]:
    return {
        f"{DSR_FILES[file]}{index}": position << DSR_INDEX_BITS | index
        for position, file in enumerate(files)
        for index in range(arch.dsrs[file])
    }


def _tensor(arch: Arch) -> Iterator[Instruction]:
    dest = Operand("dest", Kind.NAME, DEST_PIECES, _dsr_names(arch, 0, 1))
    src0 = Operand("src0", Kind.NAME, SRC0_PIECES, _dsr_names(arch, 1))
    src1 = Operand("src1", Kind.NAME, SRC1_PIECES, _dsr_names(arch, 2))
    for operation in TENSOR_OPERATIONS:
        for form in operation.forms:
            a = RS1 if form is Form.SCALAR_SRC0 else src0
            b = RS1 if form is Form.SCALAR_SRC1 else src1
            operands = {
                Function.MOVE: (dest, b),
                Function.MULTIPLY_ADD: (dest, a, b, RS1),
            }.get(operation.function, (dest, a, b))
            opcode = {
                Form.VECTOR: TENSOR,
                Form.SCALAR_SRC0: TENSOR_WITH_SCALAR,
                Form.SCALAR_SRC1: TENSOR_WITH_SCALAR | SCALAR_IS_SRC1,
            }[form]
            yield TensorInstruction(
                f"t.{operation.name}",
                ", ".join(operand.name for operand in operands),
                operands,
                opcode | OPERATION_FIELD.insert(operation.code),
                "dest = " + _FORMULAS[operation.function].format(a=a.name, b=b.name),
                form.value,
                operation=operation,
                form=form,
            )


def _setting(name: str, position: int, width: int, default: int) -> Operand:
    return Operand(name, Kind.UNSIGNED, ((position, width, 0),), default=default, keyword=True)


def _control(arch: Arch) -> Iterator[Instruction]:
    dsr = Operand("dsr", Kind.NAME, DSR_PIECES, _dsr_names(arch, 0, 1, 2))
    task = Operand("imm", Kind.UNSIGNED, ((20, 5, 0),), default=0)

    def code(group: int, number: int) -> int:
        return encoding(CONTROL, group, number << 1)

    yield plain("dsr.mem", code(0, 0), "rs2 elements from address rs1, stride 1", dsr, RS1, RS2)
    yield plain("dsr.in", code(0, 1), "rs2 wavelets from the channel rs1", dsr, RS1, RS2)
    yield plain("dsr.out", code(0, 2), "rs2 wavelets to the channel rs1", dsr, RS1, RS2)
    yield plain("dsr.base", code(1, 0), "set the address or channel", dsr, RS1)
    yield plain("dsr.extent", code(1, 1), "set the number of elements", dsr, RS1)
    yield plain("dsr.stride", code(1, 2), "set the stride, in elements: a signed byte", dsr, RS1)
    for number, verb in enumerate(("activate", "block", "unblock")):
        summary = f"{verb} task rs1 + imm"
        yield Instruction(f"task.{verb}", "imm(rs1)", (task, RS1), code(2, number), summary)
    yield plain("task.end", code(3, 0), "end the task and reset sp")
    yield plain("host.done", code(3, 1), "tell the host that the launch is finished")
    yield plain(
        "t.async",
        ASYNC,
        "run the next tensor instruction as a microthread",
        _setting("thread", 7, 4, AUTO_THREAD),
        _setting("activate", 11, 5, NO_TASK),
        _setting("unblock", 16, 5, NO_TASK),
    )


@cache
def extension(arch: Arch) -> InstructionSet:
    """The instructions that waferlab adds to RISC-V."""
    return InstructionSet([*_tensor(arch), *_control(arch)])


@cache
def instruction_set(arch: Arch) -> InstructionSet:
    """Every instruction of a tile."""
    return InstructionSet([*RV32, *extension(arch)])
